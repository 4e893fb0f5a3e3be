package parquetfile

import (
	"cmp"
	"io"
	"runtime/debug"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

const (
	// footerGuess is read from a file's end at first. It holds most footers.
	footerGuess = 64 << 10
	// maxGap is the most that is read in vain between two chunks to save a request.
	maxGap = 256 << 10
	// leastBuffer is what a column gets, however many there are.
	leastBuffer = 32 << 10
)

// readAheadBytes is the memory for stored bytes. A worker limits its heap to fit its container.
func readAheadBytes() int64 { return min(16<<20, debug.SetMemoryLimit(-1)/8) }

// A span is the bytes from start up to end.
type span struct{ start, end int64 }

func (s span) size() int64 { return s.end - s.start }

// spanOf returns the part of a column's chunk that lies in the file.
func spanOf(chunk *format.ColumnMetaData, fileSize int64) span {
	start := chunk.DataPageOffset
	if chunk.DictionaryPageOffset > 0 {
		start = min(start, chunk.DictionaryPageOffset)
	}
	start = min(max(start, 0), fileSize)
	return span{start, start + min(max(chunk.TotalCompressedSize, 0), fileSize-start)}
}

func totalSize(spans []span) (total int64) {
	for _, s := range spans {
		total += s.size()
	}
	return total
}

// coalesce returns the requests that cover spans, in order.
func coalesce(spans []span) (requests []span) {
	for _, s := range slices.SortedFunc(slices.Values(spans), func(a, b span) int { return cmp.Compare(a.start, b.start) }) {
		if last := len(requests) - 1; last >= 0 && s.start <= requests[last].end+maxGap {
			requests[last].end = max(requests[last].end, s.end)
		} else {
			requests = append(requests, s)
		}
	}
	return requests
}

// A readAhead holds some spans of a file in memory, and reads all else from the file.
type readAhead struct {
	file io.ReaderAt
	// spans are in order, and lie end to end in data.
	spans []span
	data  []byte
}

// load replaces what is held, with one request for each span.
func (r *readAhead) load(spans []span) error {
	total := int(totalSize(spans))
	r.spans = nil
	if total == 0 || total > cap(r.data) {
		r.data = make([]byte, total, total+total/16) // The next row group may be a little larger.
	}
	rest := r.data[:total]
	for _, s := range spans {
		if n, err := r.file.ReadAt(rest[:s.size()], s.start); int64(n) < s.size() {
			return err
		}
		rest = rest[s.size():]
	}
	r.spans = spans
	return nil
}

// held returns the bytes of s, if they are all in memory.
func (r *readAhead) held(s span) ([]byte, bool) {
	var at int64
	for _, h := range r.spans {
		if h.start <= s.start && s.start <= s.end && s.end <= h.end {
			return r.data[at+s.start-h.start : at+s.end-h.start], true
		}
		at += h.size()
	}
	return nil, false
}

func (r *readAhead) ReadAt(p []byte, offset int64) (int, error) {
	if data, ok := r.held(span{offset, offset + int64(len(p))}); ok {
		return copy(p, data), nil
	}
	return r.file.ReadAt(p, offset)
}

// chunksOf returns where the opened columns of a row group lie.
func (r *Reader) chunksOf(group *format.RowGroup) (chunks []span) {
	for _, c := range r.columns {
		chunks = append(chunks, spanOf(&group.Columns[c.leaf.Index()].MetaData, r.stored.Size))
	}
	return chunks
}

// startColumns turns each column to its chunk in the first of groups. It reads as
// many whole row groups as fit in memory. Of a larger one, each column buffers a
// share in proportion to its size, so that all need equally few requests: with
// 16 MiB, chunks of 24 and 8 MiB get 12 and 4 MiB, and take two each.
func (r *Reader) startColumns(groups []format.RowGroup) error {
	chunks, budget := r.chunksOf(&groups[0]), readAheadBytes()
	if slices.ContainsFunc(chunks, func(chunk span) bool { _, ok := r.ahead.held(chunk); return !ok }) {
		if err := r.ahead.load(r.nextRequests(groups, budget)); err != nil {
			return r.blame(err)
		}
	}
	share := min(1, float64(budget)/float64(totalSize(chunks)))
	for i, c := range r.columns {
		buffer := leastBuffer
		if _, ok := r.ahead.held(chunks[i]); !ok {
			buffer = max(buffer, int(share*float64(chunks[i].size()))+1)
		}
		c.entry = 0
		c.pages.start(r.ahead, chunks[i], buffer, &groups[0].Columns[c.leaf.Index()].MetaData)
	}
	return nil
}

// nextRequests covers as many of groups as fit in budget, which may be none. It stops
// at one that would save no request, since a small buffer stays in the processor's cache.
func (r *Reader) nextRequests(groups []format.RowGroup, budget int64) (requests []span) {
	for i := range groups {
		if len(groups[i].Columns) != len(groups[0].Columns) || !r.owns(&groups[i]) {
			break
		}
		own := coalesce(r.chunksOf(&groups[i]))
		more := coalesce(slices.Concat(own, requests))
		if totalSize(more) > budget || i > 0 && len(more) == len(own)+len(requests) {
			break
		}
		requests = more
	}
	return requests
}
