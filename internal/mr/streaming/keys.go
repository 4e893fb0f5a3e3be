package streaming

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/format/seqfile"
	"github.com/heddle/heddle/internal/mr/streaming/keyfield"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
)

// sortKeys returns emit as it is for bytewise order. For any other, keys are
// rewritten on their way to it, so that the engine still sorts bytewise.
func sortKeys(order *keyfield.Fields, emit emitFunc) emitFunc {
	if order == nil {
		return emit
	}
	var sortKey []byte
	return func(key, value []byte) error {
		sortKey = order.AppendSortKey(sortKey[:0], key)
		return emit(sortKey, value)
	}
}

// originalKeys undoes sortKeys.
func originalKeys(order *keyfield.Fields, records runs.Iterator) runs.Iterator {
	if order == nil {
		return records
	}
	return restored{records}
}

type restored struct{ runs.Iterator }

func (r restored) Next() (key, value []byte, ok bool) {
	if key, value, ok = r.Iterator.Next(); ok {
		key = keyfield.Original(key)
	}
	return key, value, ok
}

// partitioner returns the function that gives a key its reducer.
func partitioner(s spec.Shuffle, reducers int) (func(key []byte) int, error) {
	switch {
	case s.Partitioner == spec.ByRange:
		return rangePartitioner(s, reducers)
	case reducers == 1:
		return func([]byte) int { return 0 }, nil
	case s.Partitioner == spec.ByFields:
		return func(key []byte) int { return s.Fields.Partition(key, reducers) }, nil
	case s.Partitioner == spec.ByOffset:
		return func(key []byte) int {
			offset, _ := strconv.ParseInt(string(key), 10, 64) // the reader wrote it
			return keyfield.LongPartition(offset, reducers)
		}, nil
	default:
		return func(key []byte) int { return keyfield.HashPartition(key, reducers) }, nil
	}
}

// rangePartitioner counts the split points that are no greater than a key.
func rangePartitioner(s spec.Shuffle, reducers int) (func(key []byte) int, error) {
	points, err := readSplitPoints(s.RangeOrder, reducers)
	if err != nil {
		return nil, fmt.Errorf("the split points in %s: %w", s.RangeFile, err)
	}
	var sortKey []byte
	return func(key []byte) int {
		if s.RangeOrder != nil {
			sortKey = s.RangeOrder.AppendFields(sortKey[:0], key)
			key = sortKey
		}
		i, found := slices.BinarySearchFunc(points, key, bytes.Compare)
		if found {
			i++
		}
		return i
	}, nil
}

func readSplitPoints(order *keyfield.Fields, reducers int) (points [][]byte, err error) {
	file, err := os.Open(spec.DefaultRangeFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	records, err := seqfile.NewReader(file)
	if err != nil {
		return nil, err
	}
	if class := records.Header().Key; class != seqfile.Text {
		return nil, fmt.Errorf("their class is %s, not Text", class)
	}
	for len(points) < reducers && records.Next() {
		point, err := seqfile.Text.Payload(records.Key())
		if err != nil {
			return nil, err
		}
		point = bytes.Clone(point)
		if order != nil {
			point = order.AppendFields(nil, point)
		}
		if len(points) > 0 && bytes.Compare(points[len(points)-1], point) >= 0 {
			return nil, fmt.Errorf("number %d is not greater than the one before it", len(points)+1)
		}
		points = append(points, point)
	}
	if err := records.Err(); err != nil {
		return nil, err
	}
	if len(points) != reducers-1 {
		return nil, fmt.Errorf("there must be exactly %d, one fewer than reducers", reducers-1)
	}
	return points, nil
}
