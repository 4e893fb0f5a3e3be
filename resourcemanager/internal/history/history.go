package history

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/resourcemanager/internal/listing"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const (
	segmentSize = 1000
	// overhead is counted for each application beside its files, so that a limit on size also bounds their number.
	overhead = 4 << 10
	// uploadTime is how long after an application's end its nodes usually store the last
	// of its logs. lateUploadTime is for large logs, and for nodes that were cut off.
	uploadTime, lateUploadTime = 2 * time.Minute, 24 * time.Hour
	// parallelCalls hides the latency of a remote store, and of syncing a local one.
	parallelCalls = 16
)

// A History is one leader's view of one cluster's history. It is safe for concurrent use.
type History struct {
	store      storage.Store
	root, logs storage.Path
	cluster    int64
	log        *slog.Logger

	// changing is held from reading an index to writing it.
	changing sync.Mutex

	mu sync.Mutex
	// summaries is nil until the segments have been listed, and has nil for each that has not been read.
	summaries map[uint64]*summary
}

// New returns the history of a cluster whose store is at root. It touches nothing.
func New(store storage.Store, root storage.Path, cluster int64, log *slog.Logger) *History {
	return &History{
		store: store, root: root.Join(storelayout.History, strconv.FormatInt(cluster, 10)), logs: root.Join(storelayout.Logs),
		cluster: cluster, log: log,
	}
}

func (h *History) folder(segment uint64) storage.Path {
	return h.root.Join(strconv.FormatUint(segment, 10))
}

func (h *History) recordPath(number uint64) storage.Path {
	return h.folder(number / segmentSize).Join(strconv.FormatUint(number, 10))
}

func (h *History) logsOf(number uint64) storage.Path {
	return h.logs.Join(state.ApplicationID(h.cluster, number))
}

// Add writes records, which are by application number. One that is there already stays:
// a state that was restored from a snapshot does not know how its applications really ended.
func (h *History) Add(ctx context.Context, records map[uint64]*statepb.HistoryRecord, now time.Time) error {
	for segment, numbers := range bySegment(slices.Collect(maps.Keys(records))) {
		if err := storage.MkdirAll(ctx, h.store, h.folder(segment)); err != nil {
			return err
		}
		added := make([]*statepb.HistoryRow, len(numbers))
		if err := inParallel(numbers, func(i int, number uint64) error {
			record, err := h.writeOnce(ctx, number, records[number])
			if err != nil {
				return err
			}
			added[i] = h.rowOf(ctx, number, record, now)
			return nil
		}); err != nil {
			return err
		}
		if err := h.update(ctx, segment, added, nil); err != nil {
			return err
		}
	}
	return nil
}

// writeOnce writes a record unless a sound one is there, and returns a copy of the one that is kept.
func (h *History) writeOnce(ctx context.Context, number uint64, record *statepb.HistoryRecord) (*statepb.HistoryRecord, error) {
	earlier, err := h.Record(ctx, number)
	if earlier.GetApplication() != nil || err != nil && !errors.Is(err, checksum.ErrDamaged) {
		return earlier, err
	}
	record = proto.CloneOf(record)
	record.Format = format
	_, err = h.write(ctx, h.recordPath(number), record)
	return record, err
}

// Record returns an application's record, or nil if there is none.
func (h *History) Record(ctx context.Context, number uint64) (*statepb.HistoryRecord, error) {
	path, record := h.recordPath(number), new(statepb.HistoryRecord)
	stored, err := storage.ReadFile(ctx, h.store, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if err := decode(stored, record); err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return record, nil
}

// Lacks returns those of the numbers that have no record.
func (h *History) Lacks(ctx context.Context, numbers []uint64) (lacking []uint64, _ error) {
	for segment, numbers := range bySegment(numbers) {
		present, err := h.numbersIn(ctx, h.folder(segment))
		if err != nil {
			return nil, err
		}
		lacking = append(lacking, slices.DeleteFunc(numbers, func(number uint64) bool { return present[number] })...)
	}
	return lacking, nil
}

// rowOf measures what an application takes. It uses up the record.
func (h *History) rowOf(ctx context.Context, number uint64, record *statepb.HistoryRecord, now time.Time) *statepb.HistoryRow {
	row := &statepb.HistoryRow{Number: number, Bytes: overhead + int64(proto.Size(record))}
	row.Application = listing.Brief(record.GetApplication())
	if row.Application.GetAttempt() == 0 {
		return row // It never had a container.
	}
	row.MeasureAt = now.Add(uploadTime).UnixNano()
	files, err := storage.ListIfExists(ctx, h.store, h.logsOf(number))
	if err != nil && ctx.Err() == nil { // One folder must not keep every later application out of the history.
		h.log.Warn("could not measure an application's logs", "error", err)
	}
	for _, file := range files {
		row.Bytes += file.Size
	}
	return row
}

// numbersIn returns the set of a folder's entries whose names are numbers.
func (h *History) numbersIn(ctx context.Context, folder storage.Path) (map[uint64]bool, error) {
	entries, err := storage.ListIfExists(ctx, h.store, folder)
	numbers := make(map[uint64]bool, len(entries))
	for _, entry := range entries {
		if number, err := strconv.ParseUint(entry.Path.Base(), 10, 64); err == nil {
			numbers[number] = true
		}
	}
	return numbers, err
}

func bySegment(numbers []uint64) map[uint64][]uint64 {
	groups := map[uint64][]uint64{}
	for _, number := range numbers {
		groups[number/segmentSize] = append(groups[number/segmentSize], number)
	}
	return groups
}

// inParallel tries every item, and returns the first error.
func inParallel[T any](items []T, do func(int, T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for i, item := range items {
		group.Go(func() error { return do(i, item) })
	}
	return group.Wait()
}

// format is the version of records and indexes.
const format = 1

type versioned interface {
	proto.Message
	GetFormat() uint32
}

// write returns the bytes that it stored.
func (h *History) write(ctx context.Context, path storage.Path, content versioned) ([]byte, error) {
	data, err := proto.Marshal(content)
	if err != nil {
		return nil, err
	}
	stored := checksum.Line.Add(data)
	return stored, storage.WriteFile(ctx, h.store, path, stored)
}

// decode words its errors to follow a file's name.
func decode(stored []byte, into versioned) error {
	data, err := checksum.Line.Verify(stored)
	if err != nil {
		return err
	}
	if err := proto.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%w (%w)", checksum.ErrDamaged, err)
	}
	if into.GetFormat() > format {
		return fmt.Errorf("has format %d, and this build reads up to %d: a newer release of Heddle wrote it", into.GetFormat(), format)
	}
	return nil
}
