package server

import (
	"maps"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/base/tally"
	"github.com/heddle/heddle/internal/base/units"
)

// leastCharge is what the smallest file counts as, so that a limit on bytes also
// bounds the number of files.
const leastCharge = 256 * units.KiB

// uploads counts what each user's files take in the cluster store, those on
// their way included. It is safe for concurrent use.
type uploads struct {
	mu     sync.Mutex
	byUser map[string]units.Bytes
	stored map[string]storedFile // By stored name.
}

type storedFile struct {
	user   string
	charge units.Bytes
	noted  time.Time
}

// reserve adds to a user's count, unless that would pass limit.
func (u *uploads) reserve(user string, size, limit units.Bytes) (used units.Bytes, ok bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	used = u.byUser[user]
	if size > limit-used {
		return used, false
	}
	u.add(user, size)
	return used, true
}

func (u *uploads) add(user string, size units.Bytes) {
	if u.byUser == nil {
		u.byUser, u.stored = map[string]units.Bytes{}, map[string]storedFile{}
	}
	tally.Add(u.byUser, user, size)
}

// release undoes reserve.
func (u *uploads) release(user string, size units.Bytes) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.add(user, -size)
}

// note counts a file that is in the store, once however often it is told.
func (u *uploads) note(user, name string, size units.Bytes, now time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	charge := max(size, leastCharge)
	u.add(user, charge-u.stored[name].charge)
	u.stored[name] = storedFile{user, charge, now}
}

// keepOnly stops counting the files that a listing, begun at a time, did not find.
func (u *uploads) keepOnly(found map[string]units.Bytes, listed time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.stored, func(name string, file storedFile) bool {
		if _, present := found[name]; present || !file.noted.Before(listed) {
			return false
		}
		u.add(file.user, -file.charge)
		return true
	})
}
