// Package queuefile reads and writes the file in which an administrator
// describes a cluster's queues, and converts Hadoop's.
package queuefile

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goccy/go-yaml/ast"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
)

type file struct {
	Queues []*queue `yaml:"queues"`
}

// A queue's limits are pointers because a zero, which the protocol reads as no
// limit, must be told from one that is left out.
type queue struct {
	Name           string         `yaml:"name"`
	Guarantee      Share          `yaml:"guarantee,omitempty"`
	Ceiling        *Share         `yaml:"ceiling,omitempty"`
	Weight         *float64       `yaml:"weight,omitempty"`
	Order          string         `yaml:"order,omitempty"`
	MaxRunning     *uint32        `yaml:"maxRunning,omitempty"`
	UserCeiling    *Share         `yaml:"userCeiling,omitempty"`
	UserMaxRunning *uint32        `yaml:"userMaxRunning,omitempty"`
	Grace          *time.Duration `yaml:"grace,omitempty"`
	Submitters     []string       `yaml:"submitters,omitempty,flow"`
	Admins         []string       `yaml:"admins,omitempty,flow"`
	Queues         []*queue       `yaml:"queues,omitempty"`
}

// A Share is a fraction of the cluster, written as a percentage.
type Share float64

func (s Share) String() string { return strconv.FormatFloat(100*float64(s), 'g', 12, 64) + "%" }

// MarshalText writes the percentage.
func (s Share) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalYAML requires the percent sign, since 0.5 and 50 could each mean half.
func (s *Share) UnmarshalYAML(node ast.Node) error {
	written := node.GetToken()
	number, hasSign := strings.CutSuffix(written.Value, "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil || !hasSign {
		return fmt.Errorf("line %d: %.40q is not a percentage such as 25%%", written.Position.Line, written.Value)
	}
	*s = Share(percent / 100)
	return nil
}

// Load returns the queues of a file, each after its parent. Whether they make
// sense together is for the ResourceManager to say.
func Load(path string) ([]*heddlev1.QueueSpec, error) {
	var f file
	if err := configfile.Load(path, &f); err != nil {
		return nil, err
	}
	specs, err := flatten("", f.Queues)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return specs, nil
}

func flatten(prefix string, queues []*queue) (specs []*heddlev1.QueueSpec, _ error) {
	for _, q := range queues {
		switch {
		case q == nil || q.Name == "":
			return nil, fmt.Errorf("entry %d of %squeues has no name", 1+slices.Index(queues, q), prefix)
		case strings.Contains(q.Name, "."):
			return nil, fmt.Errorf("the name %q has a dot; list a queue under its parent's queues instead", q.Name)
		case isZero(q.Ceiling) || isZero(q.Weight) || isZero(q.MaxRunning) || isZero(q.UserCeiling) || isZero(q.UserMaxRunning):
			return nil, fmt.Errorf("queue %s has a limit or weight of zero; leave a limit out to have none", prefix+q.Name)
		case q.Submitters != nil && len(q.Submitters) == 0:
			return nil, fmt.Errorf("queue %s has an empty list of submitters; name some, or leave the list out to take its parent's", prefix+q.Name)
		}
		spec := &heddlev1.QueueSpec{
			Name: prefix + q.Name, Guarantee: float64(q.Guarantee), Ceiling: float64(valueOf(q.Ceiling)), Weight: valueOf(q.Weight), Order: q.Order,
			MaxRunning: valueOf(q.MaxRunning), UserCeiling: float64(valueOf(q.UserCeiling)), UserMaxRunning: valueOf(q.UserMaxRunning),
			Submitters: q.Submitters, Admins: q.Admins,
		}
		if q.Grace != nil {
			spec.Grace = durationpb.New(*q.Grace)
		}
		below, err := flatten(spec.Name+".", q.Queues)
		if err != nil {
			return nil, err
		}
		specs = append(append(specs, spec), below...)
	}
	return specs, nil
}

// Write writes queues, of which each comes after its parent, as [Load] reads them.
func Write(w io.Writer, specs []*heddlev1.QueueSpec) error {
	byName := map[string]*queue{"": {}}
	for _, spec := range specs {
		dot := strings.LastIndexByte(spec.GetName(), '.')
		q := &queue{
			Name: spec.GetName()[dot+1:], Guarantee: Share(spec.GetGuarantee()), Ceiling: unlessZero(Share(spec.GetCeiling())),
			Weight: unlessZero(spec.GetWeight()), Order: spec.GetOrder(), MaxRunning: unlessZero(spec.GetMaxRunning()),
			UserCeiling: unlessZero(Share(spec.GetUserCeiling())), UserMaxRunning: unlessZero(spec.GetUserMaxRunning()),
			Submitters: spec.GetSubmitters(), Admins: spec.GetAdmins(),
		}
		if spec.GetGrace() != nil {
			q.Grace = new(spec.GetGrace().AsDuration())
		}
		parent := byName[spec.GetName()[:max(dot, 0)]]
		byName[spec.GetName()], parent.Queues = q, append(parent.Queues, q)
	}
	data, err := configfile.Marshal(file{byName[""].Queues})
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

type number interface{ ~float64 | ~uint32 }

func isZero[T number](p *T) bool { return p != nil && *p == 0 }

func valueOf[T number](p *T) T { return *cmp.Or(p, new(T)) }

func unlessZero[T number](value T) *T {
	if value == 0 {
		return nil
	}
	return &value
}
