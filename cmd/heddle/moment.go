package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// A moment is a flag that takes a time, or how long ago that was.
type moment struct {
	text string
	// stamp is nil unless the flag was given.
	stamp *timestamppb.Timestamp
}

func momentFlag(command *cobra.Command, name, usage string) *moment {
	m := new(moment)
	command.Flags().Var(m, name, usage+": an age such as 90m or 7d, a date in UTC such as 2026-01-31, or an RFC 3339 time")
	return m
}

func (m *moment) String() string { return m.text }
func (m *moment) Type() string   { return "time" }

func (m *moment) Set(text string) error {
	t, err := parseMoment(text, time.Now())
	m.text, m.stamp = text, timestamppb.New(t)
	return err
}

func parseMoment(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 16); err == nil {
			return now.Add(-time.Duration(days) * 24 * time.Hour), nil
		}
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	return time.Time{}, errors.New("it must be like 90m, 7d, 2026-01-31 or 2026-01-31T09:00:00+01:00")
}
