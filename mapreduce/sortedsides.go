package mapreduce

// A join sorts records whose engine key is the job's key and then a byte for the side,
// 0 or 1, with which the encoding of an Either also starts. Tables often lie in the
// order of their key, so right values that come one after another under one key may share
// a record. Its first byte then counts them, and still reads as the right side:
//
//	emitted      key     value
//	k, left a    k 0     0 a
//	k, right x   k 1     2 x 1 y
//	k, right y

func (j *typedJob[K, V]) sideSortingCollector(t *Task) (emit func(K, V), err error) {
	a := t.attempt
	s, err := t.branch.NewSorter(j.order(a), nil)
	if err != nil {
		return nil, err
	}
	s.Pack()
	partition := j.partitioner(t)
	var scratch []byte
	return func(k K, v V) {
		key := j.keys.append(scratch[:0], &k)
		scratch = j.values.derived.AppendFrom(key, &v)
		a.Progress()
		if err := s.Add(partition(key), scratch[:len(key)+1], scratch[len(key):]); err != nil {
			a.Fail(err)
		}
	}, nil
}

func lengthWithoutSide(key []byte) int { return len(key) - 1 }

// eachPackedValue is eachValue for a join.
func (g *groups[K, V]) eachPackedValue(yield func(V) bool) {
	if g.spent {
		panic(valuesSpent)
	}
	for {
		if g.unpacked == len(g.pack) {
			_, pack, more := g.records.Next()
			if (!more || g.attempt.Stopped()) && !g.going(more) {
				break
			}
			g.pack, g.unpacked = pack, 0
		}
		g.attempt.Progress()
		var value V
		size, err := g.values.derived.DecodeInto(&value, g.pack[g.unpacked:])
		if err != nil {
			panic(undecodable[V](err))
		}
		g.unpacked += size
		if !yield(value) {
			return
		}
	}
	g.spent = true
}

// copyPacked is copy for a join.
func (g *groups[K, V]) copyPacked(emit func(K, V)) {
	for _, more := g.records.NextGroup(); g.going(more); _, more = g.records.NextGroup() {
		for key, pack, more := g.records.Next(); more; key, pack, more = g.records.Next() {
			for len(pack) > 0 {
				var value V
				size, err := g.values.derived.DecodeInto(&value, pack)
				if err != nil {
					panic(undecodable[V](err))
				}
				pack = pack[size:]
				emit(g.keys.mustDecode(key), value)
			}
		}
	}
}
