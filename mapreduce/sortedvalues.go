package mapreduce

import (
	"bytes"
	"encoding/binary"
)

// To sort the values of each key, a job sorts records whose engine key is the
// job's key, then the value, then the length of the key in so many bytes. Both
// encodings show their own ends, so the length never decides the order.
const keyLengthBytes = 4

func (j *typedJob[K, V]) valueSortingCollector(t *Task) (emit func(K, V), err error) {
	a := t.attempt
	s, err := t.branch.NewSorter(j.order(a), nil)
	if err != nil {
		return nil, err
	}
	partition := j.partitioner(t)
	var record []byte
	return func(k K, v V) {
		record = j.keys.append(record[:0], k)
		length := len(record)
		record = binary.BigEndian.AppendUint32(j.values.append(record, v), uint32(length))
		report(a, s.Add(partition(record[:length]), record, nil))
	}, nil
}

func cutSorted(record []byte) (key, value []byte) {
	end := len(record) - keyLengthBytes
	length := binary.BigEndian.Uint32(record[end:])
	return record[:length], record[length:end]
}

func compareSortedKeys(x, y []byte) int {
	x, _ = cutSorted(x)
	y, _ = cutSorted(y)
	return bytes.Compare(x, y)
}
