// Package appfilter says which applications a listing's filter matches.
package appfilter

import (
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
)

// A Filter is the wire form with its tests. The zero value matches everything.
type Filter struct{ *heddlev1.ApplicationFilter }

// Matches reports whether an application meets the whole filter.
func (f Filter) Matches(app *heddlev1.Application) bool {
	ended := app.GetEnded().AsTime()
	if app.GetEnded() == nil {
		ended = f.GetSince().AsTime()
	}
	lacks := func(word string) bool {
		has := func(field string) bool { return containsFold(field, word) }
		return !slices.ContainsFunc([]string{app.GetName(), app.GetId(), app.GetUser(), app.GetQueue(), app.GetFramework()}, has) &&
			!slices.ContainsFunc(app.GetTags(), has)
	}
	return f.MatchesUser(app.GetUser()) && f.MatchesQueue(app.GetQueue()) && f.MatchesState(app.GetState()) &&
		hasAny(f.GetTags(), app.GetTags()...) && hasAny(f.GetFrameworks(), app.GetFramework()) &&
		f.Overlaps(app.GetSubmitted().AsTime(), ended) && containsFold(app.GetName(), f.GetName()) && !slices.ContainsFunc(f.GetWords(), lacks)
}

// MatchesUser is the part of [Filter.Matches] that looks at the user.
func (f Filter) MatchesUser(user string) bool { return f.GetUser() == "" || f.GetUser() == user }

// MatchesQueue is the part of [Filter.Matches] that looks at the queue.
func (f Filter) MatchesQueue(queue string) bool {
	below, ok := strings.CutPrefix(queue, f.GetQueue())
	return f.GetQueue() == "" || ok && (below == "" || below[0] == '.')
}

// MatchesState is the part of [Filter.Matches] that looks at the state.
func (f Filter) MatchesState(state heddlev1.ApplicationState) bool {
	return len(f.GetStates()) == 0 || slices.Contains(f.GetStates(), state)
}

// Overlaps reports whether some of the time from submitted to ended lies in the filter's period.
func (f Filter) Overlaps(submitted, ended time.Time) bool {
	return !ended.Before(f.GetSince().AsTime()) && (f.GetUntil() == nil || submitted.Before(f.GetUntil().AsTime()))
}

// hasAny reports whether nothing is wanted, or one of the values is, in any case.
func hasAny(wanted []string, values ...string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(want string) bool {
		return slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(value, want) })
	})
}

func containsFold(text, part string) bool {
	return part == "" || strings.Contains(strings.ToLower(text), strings.ToLower(part))
}
