package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/resourcemanager/internal/listing"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

func (h *History) indexPath(segment uint64) storage.Path { return h.folder(segment).Join("index") }

// segments returns a copy of the summaries.
func (h *History) segments(ctx context.Context) (map[uint64]*summary, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.summaries == nil {
		found, err := h.numbersIn(ctx, h.root)
		if err != nil {
			return nil, err
		}
		h.summaries = map[uint64]*summary{}
		for segment := range found {
			h.summaries[segment] = nil
		}
	}
	return maps.Clone(h.summaries), nil
}

// rows returns a segment's rows, in order of number.
func (h *History) rows(ctx context.Context, segment uint64) ([]*statepb.HistoryRow, error) {
	if rows, _, trusted, err := h.readIndex(ctx, segment); trusted || err != nil {
		return rows, err
	}
	h.changing.Lock()
	defer h.changing.Unlock()
	return h.changeIndex(ctx, segment, nil, nil)
}

// readIndex takes a missing or damaged index for an empty one. Only one that the summary was made from is trusted.
func (h *History) readIndex(ctx context.Context, segment uint64) (_ []*statepb.HistoryRow, hash uint64, trusted bool, _ error) {
	path, index := h.indexPath(segment), new(statepb.HistoryIndex)
	stored, err := storage.ReadFile(ctx, h.store, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, false, err
	}
	if err := decode(stored, index); errors.Is(err, checksum.ErrDamaged) {
		index.Reset()
	} else if err != nil {
		return nil, 0, false, fmt.Errorf("%s %w", path, err)
	}
	hash = xxh3.Hash(stored)
	h.mu.Lock()
	defer h.mu.Unlock()
	known := h.summaries[segment]
	return index.GetRows(), hash, known != nil && known.hash == hash, nil
}

// update puts rows into a segment's index and takes others out, whose records have been written and removed.
func (h *History) update(ctx context.Context, segment uint64, put []*statepb.HistoryRow, drop []uint64) error {
	if _, err := h.segments(ctx); err != nil {
		return err
	}
	h.changing.Lock()
	defer h.changing.Unlock()
	_, err := h.changeIndex(ctx, segment, put, drop)
	return err
}

func (h *History) changeIndex(
	ctx context.Context, segment uint64, put []*statepb.HistoryRow, drop []uint64,
) ([]*statepb.HistoryRow, error) {
	rows, hash, trusted, err := h.readIndex(ctx, segment)
	if err != nil {
		return nil, err
	}
	byNumber := map[uint64]*statepb.HistoryRow{}
	for _, row := range slices.Concat(rows, put) {
		byNumber[row.GetNumber()] = row
	}
	for _, number := range drop {
		delete(byNumber, number)
	}
	if !trusted {
		if err := h.matchRecords(ctx, segment, byNumber); err != nil {
			return nil, err
		}
	}
	updated := slices.SortedFunc(maps.Values(byNumber), func(a, b *statepb.HistoryRow) int { return cmp.Compare(a.Number, b.Number) })
	if !slices.Equal(rows, updated) {
		stored, err := h.write(ctx, h.indexPath(segment), &statepb.HistoryIndex{Format: format, Rows: updated})
		if err != nil {
			return nil, err
		}
		hash = xxh3.Hash(stored)
	}
	made := summarize(updated, hash)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.summaries[segment] = made
	return updated, nil
}

// matchRecords drops the rows that have no record, and adds those that are missing.
func (h *History) matchRecords(ctx context.Context, segment uint64, rows map[uint64]*statepb.HistoryRow) error {
	present, err := h.numbersIn(ctx, h.folder(segment))
	if err != nil {
		return err
	}
	maps.DeleteFunc(rows, func(number uint64, _ *statepb.HistoryRow) bool { return !present[number] })
	maps.DeleteFunc(present, func(number uint64, _ bool) bool { return rows[number] != nil })
	found, err := h.readRows(ctx, slices.Collect(maps.Keys(present)), time.Now())
	for _, row := range found {
		rows[row.Number] = row
	}
	return err
}

// readRows makes rows from records. It passes over those that are gone or damaged.
func (h *History) readRows(ctx context.Context, numbers []uint64, now time.Time) ([]*statepb.HistoryRow, error) {
	rows := make([]*statepb.HistoryRow, len(numbers))
	err := inParallel(numbers, func(i int, number uint64) error {
		record, err := h.Record(ctx, number)
		if errors.Is(err, checksum.ErrDamaged) {
			h.log.Warn("an application is left out of the history", "error", err)
			return nil
		}
		if record.GetApplication() != nil {
			rows[i] = h.rowOf(ctx, number, record, now)
		}
		return err
	})
	return slices.DeleteFunc(rows, func(row *statepb.HistoryRow) bool { return row == nil }), err
}

// maxSegmentsPerPage bounds the time of one call that finds little.
const maxSegmentsPerPage = 32

// List returns a page of the applications that match a query.
func (h *History) List(ctx context.Context, query listing.Query) (page listing.Page, _ error) {
	summaries, err := h.segments(ctx)
	if err != nil {
		return page, err
	}
	read := 0
	for _, segment := range slices.SortedFunc(maps.Keys(summaries), query.Compare) {
		if query.Compare(segment, query.From/segmentSize) < 0 || summaries[segment].rulesOut(query.Filter) {
			continue
		}
		if read == maxSegmentsPerPage {
			page.Next = segment * segmentSize
			if query.NewestFirst {
				page.Next += segmentSize - 1
			}
			break
		}
		read++
		rows, err := h.rows(ctx, segment)
		if err != nil {
			return page, err
		}
		if query.NewestFirst {
			slices.Reverse(rows)
		}
		for _, row := range rows {
			wanted := query.Compare(row.Number, query.From) >= 0 && query.Filter.Matches(row.Application)
			if wanted && !page.Add(query, row.Number, row.Application) {
				return page, nil
			}
		}
	}
	return page, nil
}
