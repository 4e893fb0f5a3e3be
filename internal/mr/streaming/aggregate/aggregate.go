// Package aggregate is Hadoop Streaming's built-in reducer and combiner. A
// mapper prints "Function:id TAB value", and gets "id TAB result".
package aggregate

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// Emit takes one record, and must not keep its bytes.
type Emit = func(key, value []byte) error

// A function folds the values of one key, and is then used for the next.
type function interface {
	reset()
	add(value []byte) error
	// report appends the final result.
	report(dst []byte) []byte
}

// An itemizer is a function whose report cannot be fed back in as a value.
type itemizer interface {
	// items emits values that stand for all those added.
	items(key []byte, emit Emit) error
}

func newFunctions() map[string]function {
	return map[string]function{
		"LongValueSum":   &long{fold: addLongs},
		"LongValueMax":   &long{fold: func(a, b int64) (int64, error) { return max(a, b), nil }, initial: math.MinInt64},
		"LongValueMin":   &long{fold: func(a, b int64) (int64, error) { return min(a, b), nil }, initial: math.MaxInt64},
		"DoubleValueSum": new(doubleSum),
		"StringValueMax": &extreme{sign: 1},
		"StringValueMin": &extreme{sign: -1},
		"UniqValueCount": new(distinct),
		"ValueHistogram": new(histogram),
	}
}

// Reduce emits the id and result of each key of sorted records.
func Reduce(records runs.Iterator, emit Emit) error {
	var report []byte
	return fold(records, func(key []byte, f function) error {
		_, id, _ := bytes.Cut(key, []byte(":"))
		report = f.report(report[:0])
		return emit(id, report)
	})
}

// Combine emits fewer records that reduce to the same result.
func Combine(records runs.Iterator, emit Emit) error {
	var report []byte
	return fold(records, func(key []byte, f function) error {
		if f, ok := f.(itemizer); ok {
			return f.items(key, emit)
		}
		report = f.report(report[:0])
		return emit(key, report)
	})
}

func fold(records runs.Iterator, done func(key []byte, f function) error) error {
	functions := newFunctions()
	var group []byte
	for key, value, ok := records.Next(); ok; {
		f, err := lookUp(functions, key)
		if err != nil {
			return err
		}
		f.reset()
		for group = append(group[:0], key...); ok && bytes.Equal(key, group); key, value, ok = records.Next() {
			if err := f.add(value); err != nil {
				return fmt.Errorf("aggregate: key %.100q has the value %.100q: %w", key, value, err)
			}
		}
		if err := done(group, f); err != nil {
			return err
		}
	}
	return records.Err()
}

func lookUp(functions map[string]function, key []byte) (function, error) {
	if name, _, ok := bytes.Cut(key, []byte(":")); ok {
		if f := functions[string(name)]; f != nil {
			return f, nil
		}
		for known, f := range functions {
			if strings.EqualFold(known, string(name)) {
				return f, nil
			}
		}
	}
	return nil, fmt.Errorf("aggregate: the key %.100q is not Function:id with one of %s",
		key, strings.Join(slices.Sorted(maps.Keys(functions)), ", "))
}
