package queuefile

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/conf"
)

const capacityPrefix = "yarn.scheduler.capacity."

// Import converts a capacity-scheduler.xml. It also returns the properties that
// it has not carried over.
func Import(path string) (specs []*heddlev1.QueueSpec, leftOut []string, _ error) {
	c := &conversion{config: conf.New(os.Getenv), used: map[string]bool{}}
	if err := c.config.AddFile(path); err != nil {
		return nil, nil, err
	}
	c.convertChildren("root", 1, 1)
	if c.err == nil && len(c.specs) == 0 {
		c.err = fmt.Errorf("%sroot.queues is not set", capacityPrefix)
	}
	if c.err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, c.err)
	}
	return c.specs, slices.DeleteFunc(c.config.Names(), func(name string) bool { return c.used[name] }), nil
}

// A conversion keeps its first error.
type conversion struct {
	config *conf.Config
	used   map[string]bool
	specs  []*heddlev1.QueueSpec
	err    error
}

func (c *conversion) get(key string) string {
	c.used[capacityPrefix+key] = true
	return c.config.Get(capacityPrefix + key)
}

func (c *conversion) failf(key, format string, args ...any) {
	c.err = cmp.Or(c.err, fmt.Errorf("%s%s %s", capacityPrefix, key, fmt.Sprintf(format, args...)))
}

// number reads a property that is from 0 to most, with an optional suffix. It
// gives -1 for one that is unset, as Hadoop writes for no limit.
func (c *conversion) number(key, suffix string, most float64) float64 {
	text := cmp.Or(c.get(key), "-1")
	value, err := strconv.ParseFloat(strings.TrimSuffix(text, suffix), 64)
	switch {
	case strings.HasPrefix(text, "["):
		c.failf(key, "is %.80s, but Heddle's queues are parts of the cluster; restate it as a percentage", text)
	case err != nil || math.IsNaN(value) || value > most || value < 0 && value != -1:
		c.failf(key, "is %.80q, but must be a number from 0 to %.0f", text, most)
	}
	return value
}

// convertChildren converts the queues below one that has so much of the cluster.
// Hadoop's figures are of the parent.
func (c *conversion) convertChildren(parent string, guarantee, ceiling float64) {
	c.get(parent + ".queues")
	names := c.config.List(capacityPrefix + parent + ".queues")
	capacities, sum, weighted := make([]float64, len(names)), 0.0, false
	for i, name := range names {
		key := parent + "." + name + ".capacity"
		if strings.Contains(name, ".") || name == "" || slices.Index(names, name) != i {
			c.failf(parent+".queues", "has the name %q, which is empty, dotted or listed twice", name)
			return
		}
		isWeight := strings.HasSuffix(c.get(key), "w")
		if i > 0 && isWeight != weighted && c.get(key) != "" {
			c.failf(parent+".queues", "have both weights and other capacities; restate them as one kind")
		}
		weighted = isWeight
		if weighted {
			capacities[i] = c.number(key, "w", 10_000)
		} else {
			capacities[i] = c.number(key, "%", 100)
		}
		sum += capacities[i]
		if capacities[i] < 0 {
			c.failf(key, "is not set")
		}
	}
	const tolerance = 0.1
	if !weighted && sum != 0 && math.Abs(sum-100) > tolerance {
		c.failf(parent+".queues", "have capacities that add up to %.6g, not 100", sum)
	}
	for i, name := range names {
		if c.err == nil {
			c.convert(parent+"."+name, guarantee*capacities[i]/cmp.Or(sum, 1), ceiling, capacities[i])
		}
	}
}

func (c *conversion) convert(path string, guarantee, parentCeiling, weight float64) {
	// Hadoop lends in proportion to capacity, and least of all to a queue with none.
	const leastWeight = 0.001
	spec := &heddlev1.QueueSpec{Name: strings.TrimPrefix(path, "root."), Guarantee: guarantee, Weight: max(weight, leastWeight)}
	c.specs = append(c.specs, spec)
	ceiling := parentCeiling
	if most := c.number(path+".maximum-capacity", "%", 100); most == 0 {
		c.failf(path+".maximum-capacity", "is 0, but a Heddle queue cannot be closed; remove the queue")
	} else if most > 0 && most < 100 {
		ceiling *= most / 100
		spec.Ceiling = ceiling
	}
	if most := c.number(path+".max-parallel-apps", "", math.MaxInt32); most == 0 {
		c.failf(path+".max-parallel-apps", "is 0, but a Heddle queue cannot be closed; remove the queue")
	} else if most > 0 {
		spec.MaxRunning = uint32(most)
	}
	if len(c.config.List(capacityPrefix+path+".queues")) > 0 {
		c.convertChildren(path, guarantee, ceiling)
		return
	}
	spec.Submitters = c.submitters(path)
	spec.Order = "fifo"
	if c.get(path+".ordering-policy") == "fair" {
		spec.Order = "fair"
	}
	if factor := c.number(path+".user-limit-factor", "", math.MaxInt32); factor > 0 && factor*guarantee < ceiling {
		spec.UserCeiling = factor * guarantee
	}
}

// submitters returns the users whom the ACLs of a queue and its ancestors let
// submit, or none if they let everyone. An ACL is "users groups", and the root's
// is "*" unless it is set. One that names a group counts as not carried over.
func (c *conversion) submitters(path string) (users []string) {
	var carried []string
	for ; path != ""; path = path[:max(strings.LastIndexByte(path, '.'), 0)] {
		key := capacityPrefix + path + ".acl_submit_applications"
		acl, set := c.config.Lookup(key)
		if strings.TrimSpace(acl) == "*" || path == "root" && !set {
			return nil
		}
		names, groups, _ := strings.Cut(acl, " ")
		users = append(users, strings.FieldsFunc(names, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })...)
		if strings.TrimSpace(groups) == "" {
			carried = append(carried, key)
		}
	}
	for _, key := range carried {
		c.used[key] = true
	}
	if len(users) == 0 {
		return []string{"nobody"} // An empty list would mean everyone.
	}
	return slices.Compact(slices.Sorted(slices.Values(users)))
}
