package sorter

import (
	"cmp"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// A Combiner reads the sorted records of one partition and emits others in
// their place, in the same order; emit copies them. One goroutine may read
// while another emits, but both must be done when the Combiner returns.
type Combiner func(records runs.Iterator, emit func(key, value []byte) error) error

// combineInto writes records to w, through the combiner if there is one.
func (s *Sorter) combineInto(w *runs.Writer, records runs.Iterator) error {
	if s.cfg.Combine == nil {
		return w.AddAll(records)
	}
	in := &combinerInput{Iterator: records, progress: s.cfg.Progress}
	in.key, in.value, in.held = records.Next()
	if !in.held {
		return records.Err()
	}
	var emitted int64
	var emitErr error
	err := s.cfg.Combine(in, func(key, value []byte) error {
		if emitErr == nil {
			emitErr = s.checkSize(len(key) + len(value))
		}
		if emitErr == nil {
			emitErr = w.Add(key, value)
			emitted++
		}
		return emitErr
	})
	s.stats.CombineIn += in.count
	s.stats.CombineOut += emitted
	// The engine's failures come first: the combiner's may only follow from them.
	return cmp.Or(records.Err(), emitErr, err)
}

// combinerInput counts records, of which the first was read to see if any exist.
type combinerInput struct {
	runs.Iterator
	key, value []byte
	held       bool
	count      int64
	progress   func()
}

func (c *combinerInput) Next() (key, value []byte, ok bool) {
	if c.held {
		key, value, c.held = c.key, c.value, false
	} else if key, value, ok = c.Iterator.Next(); !ok {
		return nil, nil, false
	}
	c.count++
	if c.count%1024 == 0 && c.progress != nil {
		c.progress()
	}
	return key, value, true
}
