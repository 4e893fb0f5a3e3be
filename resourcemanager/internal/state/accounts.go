package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/metering"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const (
	// maxAccounts bounds the pairs of a user and a queue. Any further ones share one account.
	maxAccounts = 20_000
	// others is the user and the queue of that account. No user or queue can have this name.
	others = "(others)"
)

// Accounts returns the accounts in order of user and queue.
func (s *State) Accounts() []*statepb.Account {
	return slices.SortedFunc(maps.Values(s.accounts), func(a, b *statepb.Account) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Queue, b.Queue))
	})
}

// Metered gives the time at which the accounts began, or zero if they have not,
// and a time that no reading is later than.
func (s *State) Metered() (since, through int64) {
	return s.cluster.MeteredSince, s.cluster.MeteredThrough
}

// startMeters begins the accounts with the first command whose format has them.
func (s *State) startMeters() {
	if s.cluster.MeteredSince != 0 || !s.follows(usageAccounts) {
		return
	}
	s.cluster.MeteredSince, s.cluster.MeteredThrough = s.now, s.now
	for app := range s.Applications(0) {
		if !app.Held.IsZero() {
			s.meter(app, app.Held, nil)
		}
	}
}

// meter notes a change in what an application holds. If a container has ended, exit says how.
func (s *State) meter(app *Application, change resource.Amount, exit *heddlev1.Exit) {
	if s.cluster.MeteredSince != 0 {
		app.Meter = metering.Advance(app.Meter, s.advanceMeters(), change, exit)
		s.charge(app.User, queueOf(app.Spec), change, exit)
	}
}

// moveMeter charges another queue, from now on, for what an application holds.
func (s *State) moveMeter(app *Application, queue string) {
	if s.cluster.MeteredSince != 0 && !app.Held.IsZero() {
		s.advanceMeters()
		s.charge(app.User, queueOf(app.Spec), app.Held.Times(-1), nil)
		s.charge(app.User, queue, app.Held, nil)
	}
}

// advanceMeters returns the time of the next reading. It never goes back, so a new
// leader whose clock is behind charges nothing twice.
func (s *State) advanceMeters() int64 {
	const day = int64(metering.Day)
	if s.now/day > s.cluster.MeteredThrough/day {
		for _, account := range s.accounts {
			account.Readings = metering.Thin(account.Readings, s.now)
		}
	}
	s.cluster.MeteredThrough = max(s.cluster.MeteredThrough, s.now)
	return s.cluster.MeteredThrough
}

func (s *State) charge(user, queue string, change resource.Amount, exit *heddlev1.Exit) {
	key := userKey{user, queue}
	account := s.accounts[key]
	if account == nil && len(s.accounts) >= maxAccounts {
		key = userKey{others, others}
		account = s.accounts[key]
	}
	if account == nil {
		account = &statepb.Account{User: key.user, Queue: key.name}
		s.accounts[key] = account
	}
	account.Readings = metering.Record(account.Readings, s.cluster.MeteredThrough, change, exit)
}
