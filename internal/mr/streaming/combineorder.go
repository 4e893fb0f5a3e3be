package streaming

import (
	"bytes"
	"errors"
	"slices"
)

const (
	// maxHeldBytes is how much of one combiner's output can be put in order.
	maxHeldBytes = 8 << 20
	// heldOverhead is about what a held record takes besides its bytes.
	heldOverhead = 64
)

var errCombinerOrder = errors.New("the combiner prints its keys out of order, and too many of them to sort, so a reducer would get " +
	"the lines of one key apart: have it print them in the order in which it reads them")

// inOrder hands a combiner's records on in the order of their keys, which one
// that sums in a hash table does not keep.
type inOrder struct {
	emit emitFunc
	held []heldRecord
	size int
	last []byte
}

type heldRecord struct{ key, value []byte }

func (o *inOrder) add(key, value []byte) error {
	if o.size > maxHeldBytes {
		return o.pass(key, value)
	}
	o.held = append(o.held, heldRecord{bytes.Clone(key), bytes.Clone(value)})
	o.size += len(key) + len(value) + heldOverhead
	if o.size > maxHeldBytes {
		return o.flush()
	}
	return nil
}

func (o *inOrder) flush() error {
	held := o.held
	o.held = nil
	slices.SortStableFunc(held, func(a, b heldRecord) int { return bytes.Compare(a.key, b.key) })
	for _, record := range held {
		if err := o.pass(record.key, record.value); err != nil {
			return err
		}
	}
	return nil
}

func (o *inOrder) pass(key, value []byte) error {
	if bytes.Compare(key, o.last) < 0 {
		return errCombinerOrder
	}
	o.last = append(o.last[:0], key...)
	return o.emit(key, value)
}
