package keyfield

import (
	"math"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// HashPartition is Hadoop's default partitioner for text keys.
func HashPartition(key []byte, partitions int) int {
	return partitionOf(hash(1, key), partitions)
}

// LongPartition is Hadoop's default partitioner for keys that are 64-bit numbers.
func LongPartition(key int64, partitions int) int { return partitionOf(int32(key), partitions) }

// Partition hashes the key's fields. With no options it hashes the whole key as
// a Java string.
func (f *Fields) Partition(key []byte, partitions int) int {
	if !utf8.Valid(key) {
		key = throughJavaString(key)
	}
	var h int32
	if f.IsEmpty() {
		for _, unit := range utf16.Encode([]rune(string(key))) {
			h = 31*h + int32(unit)
		}
	}
	for _, s := range f.specs {
		covered, _ := f.cut(key, s)
		h = hash(h, covered)
	}
	return partitionOf(h, partitions)
}

// throughJavaString replaces invalid UTF-8 as Java does, which unlike the
// standard takes the bytes of a surrogate for one fault.
func throughJavaString(key []byte) []byte {
	joined := make([]byte, 0, len(key))
	for i := 0; i < len(key); i++ {
		joined = append(joined, key[i])
		if key[i] == 0xed && i+1 < len(key) && key[i+1]&0xe0 == 0xa0 {
			joined[len(joined)-1] = 0xff
			i++
			if i+1 < len(key) && !utf8.RuneStart(key[i+1]) {
				i++
			}
		}
	}
	valid, _ := unicode.UTF8.NewDecoder().Bytes(joined) // it replaces and never fails
	return valid
}

func hash(h int32, b []byte) int32 {
	for _, c := range b {
		h = 31*h + int32(int8(c))
	}
	return h
}

func partitionOf(h int32, partitions int) int {
	return int(uint32(h&math.MaxInt32) % uint32(partitions))
}
