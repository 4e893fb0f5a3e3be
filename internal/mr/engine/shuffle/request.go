package shuffle

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var (
	errStalled = errors.New("the node stopped sending")
	errMissing = errors.New("the node cannot read the file")
)

// A sink takes the bytes of one range.
type sink interface {
	// write takes the next bytes. An error is the task's own and ends the request.
	write(data []byte) error
	// end follows the last write. It is not called if the request fails first.
	end(missing bool) error
}

// A request spreads the chunks of an answer over the sinks of its ranges.
type request struct {
	ranges  []Range
	sinks   []sink
	current int // the first range that has not ended
	got     int64
}

func (r *request) add(rng Range, to sink) {
	r.ranges = append(r.ranges, rng)
	r.sinks = append(r.sinks, to)
}

// send runs the request. Afterwards r.current tells how far it got.
func (s *Shuffle) send(id hostID, r *request) error {
	ctx, cancel := context.WithCancelCause(s.fetching)
	defer cancel(nil)
	stall := time.AfterFunc(s.cfg.StallTimeout, func() {
		cancel(fmt.Errorf("%w for %v", errStalled, s.cfg.StallTimeout))
	})
	defer stall.Stop()

	var own error
	err := s.cfg.Transport.ReadRanges(ctx, id.node, id.address, r.ranges, func(c Chunk) error {
		stall.Stop() // our own slow disk is not the node's fault
		defer stall.Reset(s.cfg.StallTimeout)
		s.cfg.Progress()
		own = r.receive(c)
		return own
	})
	switch {
	case own != nil:
		return own
	case err == nil:
		return r.endBefore(len(r.ranges))
	case ctx.Err() != nil:
		return unreachableError{context.Cause(ctx)}
	default:
		return unreachableError{err}
	}
}

func (r *request) receive(c Chunk) error {
	if c.Range < r.current && len(c.Data) == 0 {
		return nil
	}
	if c.Range < r.current || c.Range >= len(r.ranges) {
		return unreachableError{fmt.Errorf("the node answered range %d out of turn", c.Range)}
	}
	if err := r.endBefore(c.Range); err != nil {
		return err
	}
	want := r.ranges[r.current].Length
	r.got += int64(len(c.Data))
	if r.got > want {
		return unreachableError{fmt.Errorf("the node sent %d bytes for a range of %d", r.got, want)}
	}
	if err := r.sinks[r.current].write(c.Data); err != nil {
		return err
	}
	if c.Missing || r.got == want {
		return r.end(c.Missing)
	}
	return nil
}

// endBefore ends the ranges before the given one, which have been cut short.
func (r *request) endBefore(index int) error {
	for r.current < index {
		if err := r.end(false); err != nil {
			return err
		}
	}
	return nil
}

func (r *request) end(missing bool) error {
	r.current++
	r.got = 0
	return r.sinks[r.current-1].end(missing)
}
