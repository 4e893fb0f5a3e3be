package mapreduce

import (
	"math/rand/v2"
	"testing"
)

func TestSampleOfLongKeysIsBoundedAndFair(t *testing.T) {
	s := &sample{random: rand.New(rand.NewPCG(0, 0)), room: maxSampledKeys, longest: 8 << 10}
	key := make([]byte, s.longest+1)
	s.offer(key)
	const offered = 20_000
	for i := range offered {
		key[0] = byte(4 * i / offered)
		s.offer(key[:1+i%2*(s.longest-1)])
	}
	keys, tooLong := s.take()
	var quarters [4]int
	size, long := 0, 0
	for _, key := range keys {
		quarters[key[0]]++
		size, long = size+len(key), long+min(1, len(key)-1)
	}
	if size > maxSampledBytes || tooLong != 1 || long < len(keys)*2/5 {
		t.Errorf("%d keys of %d bytes, %d of them long, and %d left out", len(keys), size, long, tooLong)
	}
	for quarter, n := range quarters {
		if n < len(keys)/5 {
			t.Errorf("quarter %d of the input has %d of %d keys", quarter, n, len(keys))
		}
	}
}
