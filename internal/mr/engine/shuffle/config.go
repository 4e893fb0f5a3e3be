package shuffle

import (
	"context"
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// MinMemory is the least Config.Memory.
const MinMemory = 256 << 10

const (
	defaultParallel     = 8
	defaultStallTimeout = 10 * time.Second
	defaultBackoff      = 50 * time.Millisecond
)

// Config describes the input of one reduce task.
type Config struct {
	// Maps is how many outputs make up the input, and Partition which part of
	// each is wanted.
	Maps, Partition int
	Compare         runs.Compare

	// Transport reaches the nodes.
	Transport Transport
	// Outputs of LocalNode are read from under LocalDirs instead, if there are any.
	LocalNode string
	LocalDirs []string

	// Memory is borrowed until Close. It merges any records that a sorter with
	// as much would take. Beyond it the shuffle needs about 400 KiB of heap, and
	// under 1 KiB for each map.
	Memory []byte
	// Dir is an existing directory for scratch files.
	Dir string
	// Compression applies to scratch files.
	Compression runs.Compression
	// MergeWidth is the most files read at once; 0 means merge.DefaultWidth.
	MergeWidth int

	// Parallel is the most nodes asked at once; 0 means 8.
	Parallel int
	// StallTimeout is how long a node may send nothing; 0 means 10 s.
	StallTimeout time.Duration
	// Backoff is the wait before the first retry, which doubles to 64 times as
	// much; 0 means 50 ms.
	Backoff time.Duration

	// OnFailure, if set, hears of each try that failed to fetch an output; of an
	// unreachable node, once it has stalled or failed three times in a row. The
	// shuffle keeps trying until Add replaces the output.
	OnFailure func(*Failure)
	// Progress, if set, is called whenever data has moved. It and OnFailure are
	// called from several goroutines and must not block.
	Progress func()
}

// An Output says where the output of a map is.
type Output struct {
	Map           int
	Node, Address string
	// File is the name under which the node serves it. Without one, the output has
	// no records.
	File   string
	Size   int64
	Digest uint64
}

// A Range is a stretch of a file that a node serves.
type Range struct {
	File           string
	Offset, Length int64
}

// A Chunk is a piece of the answer to one Range.
type Chunk struct {
	// Range is the index of the range in the request.
	Range int
	Data  []byte
	// Missing says that the node cannot serve the range, or the rest of it.
	Missing bool
}

// A Transport reads files on other nodes. The shuffle makes one call at a time
// for each address.
type Transport interface {
	// ReadRanges passes the bytes of the ranges to receive, in order and in
	// chunks of any size, which receive does not keep. A range that passes the
	// end of its file may be cut short. It returns receive's first error, if any,
	// and returns promptly when ctx ends.
	ReadRanges(ctx context.Context, node, address string, ranges []Range, receive func(Chunk) error) error
}

// A Kind is a way in which an output can fail.
type Kind string

// The kinds of Failure.
const (
	Missing     Kind = "missing"
	Checksum    Kind = "checksum"
	Unreachable Kind = "unreachable"
)

// A Failure is the fault of a map output, not of the task that wants it. It goes
// to Config.OnFailure if the shuffle can wait for a replacement. An output that
// is read in place may fail too late for that, and then the Failure is the error
// of Wait or of the iterator.
type Failure struct {
	Output Output
	Kind   Kind
	// Tries counts the failures in a row, of the output or of its node.
	Tries int
	Err   error
}

func (f *Failure) Error() string {
	return fmt.Sprintf("output of map %d on %s: %s: %v", f.Output.Map, f.Output.Node, f.Kind, f.Err)
}

func (f *Failure) Unwrap() error { return f.Err }

// Stats are the shuffle's share of a task's counters.
type Stats struct {
	// Maps counts the outputs taken in, and Records and Bytes what they hold for
	// this partition, as stored.
	Maps           int
	Records, Bytes int64
	// RemoteBytes is the part of Bytes that came through the Transport.
	RemoteBytes int64
	// Failures counts the tries that failed to fetch an output.
	Failures int
	// SpilledRecords counts the records written to scratch files.
	SpilledRecords int64
}
