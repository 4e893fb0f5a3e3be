package mapreduce

import "encoding/binary"

// To sort the values of each key, a job sorts records whose engine key is the
// job's key, then the value, then the length of the key. Both encodings show
// their own ends, so the length never decides the order. It takes one byte, or
// else four and then longKey.
const longKey = 0xff

func (j *typedJob[K, V]) valueSortingCollector(t *Task) (emit func(K, V), err error) {
	a := t.attempt
	s, err := t.branch.NewSorter(j.order(a), nil)
	if err != nil {
		return nil, err
	}
	partition := j.partitioner(t)
	var scratch []byte
	return func(k K, v V) {
		key := j.keys.append(scratch[:0], &k)
		record := j.values.append(key, &v)
		if len(key) >= longKey {
			record = binary.BigEndian.AppendUint32(record, uint32(len(key)))
		}
		record = append(record, byte(min(len(key), longKey)))
		scratch = record
		a.Progress()
		if err := s.Add(partition(key), scratch, nil); err != nil {
			a.Fail(err)
		}
	}, nil
}

func sortedKeyLength(record []byte) int {
	last := len(record) - 1
	if record[last] != longKey {
		return int(record[last])
	}
	return int(binary.BigEndian.Uint32(record[last-4:]))
}
