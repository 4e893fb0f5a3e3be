package shuffle

import (
	"errors"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/mr/engine/runs"
)

const (
	// maxBatch is the most outputs in one request.
	maxBatch = 256
	// quietTries is how often a node may fail in a row before that is reported.
	// One that restarts is back sooner than its maps could run again.
	quietTries = 2
)

// A fetch is the getting of one output. Whoever took it from its host's queue
// owns its mutable fields.
type fetch struct {
	Output
	segment runs.Segment
	tries   int
	pauses  backoff.BackOff // nil until a try has failed
}

type hostID struct{ node, address string }

// A host exists while it has a goroutine.
type host struct {
	hostID
	// Shuffle.mu guards these.
	queue       []*fetch
	unreachable bool
}

// unreachableError is the failure of a whole request.
type unreachableError struct{ error }

// enqueue hands f to the goroutine of its host. The caller holds s.mu.
func (s *Shuffle) enqueue(f *fetch) {
	if s.fetching.Err() != nil {
		return
	}
	id := hostID{f.Node, f.Address}
	h := s.hosts[id]
	if h == nil {
		h = &host{hostID: id}
		s.hosts[id] = h
		s.fetchers.Go(func() { s.serve(h) })
	}
	h.queue = append(h.queue, f)
}

// serve fetches from h until its queue is empty.
func (s *Shuffle) serve(h *host) {
	for failures, pauses := 0, s.newPauses(); ; {
		select {
		case s.slots <- struct{}{}:
		case <-s.fetching.Done():
			return
		}
		left, err := s.fetchBatch(h)
		<-s.slots

		var unreachable unreachableError
		switch {
		case s.fetching.Err() != nil || errors.Is(err, errIdle):
			return
		case errors.As(err, &unreachable):
			failures++
			s.postpone(h, left, failures, unreachable.error)
			_ = retry.Sleep(s.fetching, pauses.NextBackOff())
		case err != nil:
			s.cancel(err)
			return
		default:
			failures = 0
			pauses.Reset()
			s.mu.Lock()
			h.unreachable = false
			s.mu.Unlock()
		}
	}
}

var errIdle = errors.New("nothing to fetch")

// fetchBatch fetches the next outputs of h. If h is unreachable it returns the
// ones that are left.
func (s *Shuffle) fetchBatch(h *host) ([]*fetch, error) {
	batch := s.nextBatch(h)
	switch {
	case len(batch) == 0:
		return nil, errIdle
	case s.isLocal(h.node):
		return nil, s.readLocal(batch)
	default:
		return s.readRemote(h.hostID, batch)
	}
}

// nextBatch takes outputs from the queue of h, and retires h if there are none.
func (s *Shuffle) nextBatch(h *host) []*fetch {
	s.mu.Lock()
	defer s.mu.Unlock()
	var batch []*fetch
	for ; len(h.queue) > 0 && len(batch) < maxBatch; h.queue = h.queue[1:] {
		if s.wanted(h.queue[0]) {
			batch = append(batch, h.queue[0])
		}
	}
	if len(batch) == 0 {
		delete(s.hosts, h.hostID)
	}
	return batch
}

// postpone puts back what an unreachable host did not deliver.
func (s *Shuffle) postpone(h *host, left []*fetch, failures int, cause error) {
	s.mu.Lock()
	left = slices.DeleteFunc(left, func(f *fetch) bool { return !s.wanted(f) })
	h.queue = append(h.queue, left...)
	h.unreachable = true
	s.stats.Failures += len(left)
	s.mu.Unlock()

	if failures > quietTries || errors.Is(cause, errStalled) {
		for _, f := range left {
			s.report(&Failure{Output: f.Output, Kind: Unreachable, Tries: failures, Err: cause})
		}
	}
}

// retry reports that one output failed and queues it again later, so that it
// does not hold up the others of its host.
func (s *Shuffle) retry(f *fetch, cause error) {
	if errors.Is(cause, runs.ErrVersion) {
		s.cancel(failureOf(f.Output, cause)) // a rerun would write the same
		return
	}
	s.mu.Lock()
	wanted := s.wanted(f)
	s.stats.Failures++
	s.mu.Unlock()
	if !wanted {
		return
	}
	if f.pauses == nil {
		f.pauses = s.newPauses()
	}
	f.tries++
	failure := failureOf(f.Output, cause)
	failure.Tries = f.tries
	s.report(failure)
	time.AfterFunc(f.pauses.NextBackOff(), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.enqueue(f)
	})
}

func failureOf(out Output, cause error) *Failure {
	kind := Missing
	if errors.Is(cause, runs.ErrCorrupt) {
		kind = Checksum
	}
	return &Failure{Output: out, Kind: kind, Tries: 1, Err: cause}
}

func (s *Shuffle) report(f *Failure) {
	if s.cfg.OnFailure != nil {
		s.cfg.OnFailure(f)
	}
}

func (s *Shuffle) newPauses() backoff.BackOff { return retry.Doubling(s.cfg.Backoff, 64*s.cfg.Backoff) }
