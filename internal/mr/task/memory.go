package task

import (
	"github.com/heddle/heddle/internal/mr/engine/sorter"
	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

// A container's memory has three parts: the process itself, the buffer for
// sorting and shuffling, and the heap, which is mostly for the job's own code.
const (
	// processBytes covers the resident part of the executable and the runtime.
	processBytes = 32 << 20
	// minHeapBytes covers the engine's connections and file buffers.
	minHeapBytes = 16 << 20
	// minBufferBytes can be halved, for a task that both shuffles and sorts.
	minBufferBytes = 2 * sorter.MinMemory
)

// BufferBytes is the size of a worker's buffer.
func BufferBytes(job *mrpb.Job) int {
	spare := job.GetContainer().GetMemoryBytes() - processBytes - minHeapBytes
	size := spare * 3 / 5
	if asked := job.GetTuning().GetSortBufferBytes(); asked > 0 {
		size = min(asked, spare*9/10)
	}
	return int(max(size, minBufferBytes))
}

// HeapBytes is what a worker's container has left for the Go heap.
func HeapBytes(job *mrpb.Job) int64 {
	return max(minHeapBytes, job.GetContainer().GetMemoryBytes()-processBytes-int64(BufferBytes(job)))
}

// MaxLineBytes is the length limit of a text record. It leaves room for the
// reader's buffer to grow, and for a copy or two of the record.
func MaxLineBytes(job *mrpb.Job) int {
	return int(min(format.DefaultMaxLength, HeapBytes(job)/6))
}
