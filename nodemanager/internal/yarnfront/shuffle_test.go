package yarnfront

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzFetch(f *testing.F) {
	f.Add("job=job_1_0001&reduce=3&map=attempt_1_0001_m_000000_0,attempt_1_0001_m_000001_0")
	f.Add("job=job_1_0001&dag=1&reduce=0-4&map=a&map=../b&keepAlive=true")
	f.Add("job=j&reduce=-1&map=%00")
	f.Add("job=j&reduce=0&map=" + strings.Repeat("a,", maxMaps) + "a")
	f.Fuzz(func(t *testing.T, text string) {
		query, _ := url.ParseQuery(text)
		reducer, maps, err := parseFetch(query)
		if err != nil {
			return
		}
		if reducer < 0 || len(maps) == 0 || len(maps) > maxMaps {
			t.Fatalf("accepted reducer %d of %d maps", reducer, len(maps))
		}
		for _, name := range maps {
			if filepath.Dir(filepath.Join("output", name)) != "output" {
				t.Fatalf("accepted the map %q", name)
			}
		}
	})
}

func FuzzIndex(f *testing.F) {
	f.Add(make([]byte, 2*entrySize), uint16(1), uint16(5))
	f.Add(bytes.Repeat([]byte{0xff}, entrySize), uint16(0), uint16(0))
	f.Add([]byte("short"), uint16(0), uint16(0))
	f.Fuzz(func(t *testing.T, entries []byte, reducer, damage uint16) {
		index := binary.BigEndian.AppendUint64(bytes.Clone(entries), uint64(crc32.ChecksumIEEE(entries)))
		entry, err := readEntry(bytes.NewReader(index), int64(len(index)), int64(reducer))
		if err != nil {
			return
		}
		encoded, _ := binary.Append(nil, binary.BigEndian, entry)
		if !bytes.HasPrefix(entries[int(reducer)*entrySize:], encoded) || entry.Offset < 0 || entry.Length < 0 {
			t.Fatalf("got %+v", entry)
		}
		index[int(damage)%len(index)] ^= 1
		if _, err := readEntry(bytes.NewReader(index), int64(len(index)), int64(reducer)); err == nil {
			t.Fatal("accepted a damaged index")
		}
	})
}
