package aggregate

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/heddle/heddle/internal/mr/format/seqfile"
)

func parseLong(value []byte) (int64, error) {
	n, err := strconv.ParseInt(string(value), 10, 64)
	if err != nil {
		return 0, errors.New("not a 64-bit integer")
	}
	return n, nil
}

func addLongs(a, b int64) (int64, error) {
	sum := a + b
	if (sum > a) != (b > 0) {
		return 0, errors.New("the sum overflows a 64-bit integer")
	}
	return sum, nil
}

type long struct {
	fold            func(a, b int64) (int64, error)
	initial, result int64
}

func (l *long) reset()                   { l.result = l.initial }
func (l *long) report(dst []byte) []byte { return strconv.AppendInt(dst, l.result, 10) }

func (l *long) add(value []byte) error {
	n, err := parseLong(value)
	if err == nil {
		l.result, err = l.fold(l.result, n)
	}
	return err
}

type doubleSum struct{ sum float64 }

func (d *doubleSum) reset()                   { d.sum = 0 }
func (d *doubleSum) report(dst []byte) []byte { return seqfile.AppendJavaFloat(dst, d.sum, 64) }

func (d *doubleSum) add(value []byte) error {
	x, err := strconv.ParseFloat(string(bytes.TrimSpace(value)), 64)
	// Go allows underscores between digits, and Java does not.
	if errors.Is(err, strconv.ErrSyntax) || bytes.IndexByte(value, '_') >= 0 {
		return errors.New("not a number")
	}
	sum := d.sum + x
	if err != nil || math.IsInf(sum, 0) && !math.IsInf(d.sum, 0) && !math.IsInf(x, 0) {
		return errors.New("the sum overflows a 64-bit float")
	}
	d.sum = sum
	return nil
}

// An extreme keeps the greatest value, or with a negative sign the least.
type extreme struct {
	sign int
	seen bool
	best []byte
}

func (e *extreme) reset()                   { e.seen = false }
func (e *extreme) report(dst []byte) []byte { return append(dst, e.best...) }

func (e *extreme) add(value []byte) error {
	if !e.seen || bytes.Compare(value, e.best) == e.sign {
		e.best, e.seen = append(e.best[:0], value...), true
	}
	return nil
}

// A tally counts items.
type tally struct{ counts map[string]int64 }

func (t *tally) reset() { t.counts = map[string]int64{} }

// each emits a value for every item, in an order that a rerun repeats.
func (t *tally) each(key []byte, emit Emit, value func(dst []byte, item string) []byte) error {
	var b []byte
	for _, item := range slices.Sorted(maps.Keys(t.counts)) {
		b = value(b[:0], item)
		if err := emit(key, b); err != nil {
			return err
		}
	}
	return nil
}

type distinct struct{ tally }

func (d *distinct) add(value []byte) error   { d.counts[string(value)]++; return nil }
func (d *distinct) report(dst []byte) []byte { return strconv.AppendInt(dst, int64(len(d.counts)), 10) }

func (d *distinct) items(key []byte, emit Emit) error {
	return d.each(key, emit, func(dst []byte, item string) []byte { return append(dst, item...) })
}

// A histogram takes "item" or "item TAB count".
type histogram struct {
	tally
	total int64
}

func (h *histogram) reset() {
	h.tally.reset()
	h.total = 0
}

func (h *histogram) add(value []byte) (err error) {
	count := int64(1)
	if i := bytes.LastIndexByte(value, '\t'); i >= 0 {
		count, err = parseLong(value[i+1:])
		value = value[:i]
	}
	if err == nil {
		h.total, err = addLongs(h.total, count)
	}
	if err == nil {
		h.counts[string(value)], err = addLongs(h.counts[string(value)], count)
	}
	return err
}

func (h *histogram) items(key []byte, emit Emit) error {
	return h.each(key, emit, func(dst []byte, item string) []byte {
		return strconv.AppendInt(append(append(dst, item...), '\t'), h.counts[item], 10)
	})
}

// report gives the number of items, then the minimum, median, maximum, mean and
// standard deviation of their counts.
func (h *histogram) report(dst []byte) []byte {
	counts := slices.Sorted(maps.Values(h.counts))
	n := len(counts)
	mean, squares := float64(h.total)/float64(n), 0.0
	for _, count := range counts {
		d := float64(count) - mean
		squares += float64(d * d) // the conversion forbids a fused operation, which Java lacks
	}
	for _, v := range []int64{int64(n), counts[0], counts[n/2], counts[n-1]} {
		dst = append(strconv.AppendInt(dst, v, 10), '\t')
	}
	dst = append(seqfile.AppendJavaFloat(dst, mean, 64), '\t')
	return seqfile.AppendJavaFloat(dst, math.Sqrt(squares/float64(n)), 64)
}
