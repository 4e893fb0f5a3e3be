package yarnhistory

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
)

const (
	// counterRoom leaves a summary space for the rest.
	counterRoom = 56 << 10
	// counterOverhead is the most that a counter takes besides its names.
	counterOverhead = 16

	jobCounters   = "org.apache.hadoop.mapreduce.JobCounter"
	taskCounters  = "org.apache.hadoop.mapreduce.TaskCounter"
	inputCounters = "org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter"
)

type counterGroups struct {
	Groups []struct {
		Name        string `json:"name"`
		DisplayName string `json:"displayName"`
		Counts      []struct {
			Name        string `json:"name"`
			DisplayName string `json:"displayName"`
			Value       int64  `json:"value"`
		} `json:"counts"`
	} `json:"groups"`
}

func (c counterGroups) value(group, name string) int64 {
	for _, g := range c.Groups {
		for _, count := range g.Counts {
			if g.Name == group && count.Name == name {
				return count.Value
			}
		}
	}
	return 0
}

// A counterSum adds up counters, and keeps them in the order in which they first came.
type counterSum struct {
	list    []*heddlev1.Counter
	byKey   map[[2]string]*heddlev1.Counter
	size    int
	partial bool
}

func (s *counterSum) add(counters counterGroups) {
	for _, group := range counters.Groups {
		for _, count := range group.Counts {
			key := [2]string{group.Name, count.Name}
			counter := s.byKey[key]
			if counter == nil {
				counter = new(heddlev1.Counter)
				counter.Group, counter.GroupKey = names(group.DisplayName, group.Name)
				counter.Name, counter.Key = names(count.DisplayName, count.Name)
				if !s.admit(key, counter) {
					continue
				}
			}
			if group.Name == taskCounters && strings.HasSuffix(count.Name, "_MAX") {
				counter.Value = max(counter.Value, count.Value)
			} else {
				counter.Value += count.Value
			}
		}
	}
}

// addFailures adds those of the master's own counters that follow from a stage, for a job whose history has no totals.
func (s *counterSum) addFailures(stage *heddlev1.StageSummary) {
	add := func(how string, attempts uint32) {
		counter := &heddlev1.Counter{
			Group: "Job Counters", GroupKey: jobCounters, Value: int64(attempts),
			Name: how + " " + stage.GetName() + " tasks", Key: strings.ToUpper("num_" + how + "_" + stage.GetName() + "s"),
		}
		if attempts > 0 {
			s.admit([2]string{jobCounters, counter.GetKey()}, counter)
		}
	}
	add("Failed", stage.GetFailedAttempts())
	add("Killed", stage.GetStoppedAttempts())
}

func (s *counterSum) admit(key [2]string, counter *heddlev1.Counter) bool {
	size := s.size + proto.Size(counter) + counterOverhead
	if size > counterRoom {
		s.partial = true
		return false
	}
	if s.byKey == nil {
		s.byKey = map[[2]string]*heddlev1.Counter{}
	}
	s.list, s.byKey[key], s.size = append(s.list, counter), counter, size
	return true
}

// names gives a key only where it is not the name that is shown.
func names(display, name string) (shown, key string) {
	shown = cmp.Or(strings.TrimSpace(display), name)
	if shown == name {
		return shown, ""
	}
	return shown, name
}
