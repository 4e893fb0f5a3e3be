package health

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

const (
	// probeTimeout is how long a disk may take over one small file.
	probeTimeout = 30 * time.Second
	// probeChecks must pass too, in case it was this process that was suspended.
	probeChecks = 3
)

// A reading is the state of one directory.
type reading struct {
	problem string
	full    bool
	hung    bool
	unfit   error
	free    int64
	device  uint64
}

// judge goes by the bytes left, not by the share: a large disk that is nearly
// full still has room. One that was full must regain a margin, or it would flap.
func judge(dir string, free, minFree int64, wasFull bool) reading {
	if wasFull {
		minFree += minFree / 10
	}
	if free >= minFree {
		return reading{free: free}
	}
	return reading{free: free, full: true,
		problem: fmt.Sprintf("%s is full: %s free, and it needs %s (health.minFree)", dir, units.Bytes(free), units.Bytes(minFree))}
}

func (d *disk) probe(wasFull bool) reading {
	dir := d.dir
	var space syscall.Statfs_t
	var stat syscall.Stat_t
	err := d.prepare()
	if _, unfit := errors.AsType[workdir.UnfitError](err); unfit {
		return reading{problem: err.Error(), unfit: err}
	}
	if err == nil {
		err = cmp.Or(syscall.Statfs(dir, &space), syscall.Stat(dir, &stat))
	}
	if err == nil {
		r := judge(dir, int64(space.Bavail)*int64(space.Bsize), d.minFree, wasFull) //nolint:unconvert // The types differ by system.
		r.device = uint64(stat.Dev)                                                 //nolint:unconvert // The types differ by system.
		if r.full {
			return r
		}
		path := filepath.Join(dir, "health-probe")
		if err = cmp.Or(os.WriteFile(path, []byte("probe"), 0o600), os.Remove(path)); err == nil {
			return r
		}
	}
	return reading{problem: fmt.Sprintf("%s cannot be written: %v", dir, err)}
}

// A disk is a directory that is probed apart from the rest, in case it hangs.
type disk struct {
	dir     string
	minFree int64
	prepare func() error

	mu      sync.Mutex
	last    reading
	probing chan struct{} // Closed when the probe under way is over.
	began   time.Time
	checks  int // How many have found it under way.
}

// check starts a probe, unless one is under way, and returns its end.
func (d *disk) check() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.probing != nil {
		d.checks++
		if d.checks > probeChecks && time.Since(d.began) > probeTimeout {
			d.last = reading{hung: true, problem: fmt.Sprintf("%s has not answered for over %v", d.dir, probeTimeout)}
		}
		return d.probing
	}
	done, wasFull := make(chan struct{}), d.last.full
	d.probing, d.began, d.checks = done, time.Now(), 0
	go func() {
		defer close(done)
		r := d.probe(wasFull)
		d.mu.Lock()
		defer d.mu.Unlock()
		d.last, d.probing = r, nil
	}()
	return done
}

func (d *disk) reading() reading {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.last
}
