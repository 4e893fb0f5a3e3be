package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// Limits say how much is kept.
type Limits struct {
	// Age counts from an application's end.
	Age           time.Duration
	Size, PerUser units.Bytes
}

// Prune removes what is past the limits, with its logs. No application with a
// number below firstOpen may be added afterwards.
func (h *History) Prune(ctx context.Context, limits Limits, firstOpen uint64, now time.Time) error {
	summaries, measureErr := h.measure(ctx, now)
	if summaries == nil {
		return measureErr
	}
	cutoffs, err := h.cutoffs(ctx, summaries, limits, now)
	if err != nil {
		return err
	}
	// One segment that cannot be pruned must not keep the others from it.
	err = measureErr
	for segment, s := range summaries {
		isDue := func(user string) bool { return !s.users[user].firstEnded.After(cutoffs[user]) }
		switch {
		case anyKey(s.users, isDue):
			err = cmp.Or(err, h.removeThrough(ctx, segment, cutoffs))
		case len(s.users) == 0 && segment < firstOpen/segmentSize:
			err = cmp.Or(err, h.removeIfEmpty(ctx, segment))
		}
	}
	return err
}

// measure brings the summaries up to date, and returns those of the segments that could be read.
func (h *History) measure(ctx context.Context, now time.Time) (map[uint64]*summary, error) {
	summaries, err := h.segments(ctx)
	for segment, s := range summaries {
		if s == nil || s.measureAt != 0 && s.measureAt <= now.UnixNano() {
			err = cmp.Or(err, h.measureSegment(ctx, segment, now))
		}
	}
	if summaries == nil {
		return nil, err
	}
	summaries, listErr := h.segments(ctx)
	maps.DeleteFunc(summaries, func(_ uint64, s *summary) bool { return s == nil })
	return summaries, cmp.Or(err, listErr)
}

func (h *History) measureSegment(ctx context.Context, segment uint64, now time.Time) error {
	rows, err := h.rows(ctx, segment)
	due := slices.DeleteFunc(rows, func(row *statepb.HistoryRow) bool { return row.MeasureAt == 0 || row.MeasureAt > now.UnixNano() })
	if err != nil || len(due) == 0 {
		return err
	}
	numbers := make([]uint64, len(due))
	for i, row := range due {
		numbers[i] = row.Number
	}
	measured, err := h.readRows(ctx, numbers, now)
	if err != nil {
		return err
	}
	sizes := map[uint64]int64{}
	for _, row := range measured {
		sizes[row.Number] = row.Bytes
	}
	for _, row := range due {
		// Logs only grow, so a smaller size means that they or the record could not be read.
		row.Bytes, row.MeasureAt = max(row.Bytes, sizes[row.Number]), 0
		// Whole hours gather the rows, each of which would otherwise rewrite an index.
		if last := ended(row).Add(lateUploadTime).Truncate(time.Hour); last.After(now) {
			row.MeasureAt = last.UnixNano()
		}
	}
	return h.update(ctx, segment, due, nil)
}

// cutoffs has, for each user who is past a limit, the latest end of an application that must go.
func (h *History) cutoffs(ctx context.Context, summaries map[uint64]*summary, limits Limits, now time.Time) (map[string]time.Time, error) {
	// The delay gathers removals, each of which would otherwise rewrite an index.
	oldest, delay := now.Add(-limits.Age), min(limits.Age/100, time.Minute)
	cutoffs, sizes, overdue := map[string]time.Time{}, map[string]int64{}, false
	for _, s := range summaries {
		for user, held := range s.users {
			sizes[user] += held.bytes
			overdue = overdue || held.firstEnded.Before(oldest.Add(-delay))
		}
	}
	allowed := min(fairShare(slices.Collect(maps.Values(sizes)), int64(limits.Size)), int64(limits.PerUser))
	for user, size := range sizes {
		if overdue {
			cutoffs[user] = oldest
		}
		if size <= allowed {
			continue
		}
		cutoff, err := h.cutoffToFree(ctx, summaries, user, size-allowed)
		if err != nil {
			return nil, err
		}
		if cutoff.After(cutoffs[user]) {
			cutoffs[user] = cutoff
		}
	}
	return cutoffs, nil
}

// fairShare is the most that each may keep if all together are to fit in total.
// For sizes 10, 50 and 90 in a total of 100 it is 45: the first keeps its 10.
func fairShare(sizes []int64, total int64) int64 {
	slices.Sort(sizes)
	left := total
	for i, size := range sizes {
		if share := left / int64(len(sizes)-i); size > share {
			return share
		}
		left -= size
	}
	return total
}

// cutoffToFree finds the time through which a user's applications take at least so
// many bytes. It goes by their ends, since one with a low number may have run for long.
func (h *History) cutoffToFree(ctx context.Context, summaries map[uint64]*summary, user string, bytes int64) (cutoff time.Time, _ error) {
	firstEnded := func(segment uint64) time.Time { return summaries[segment].users[user].firstEnded }
	segments := slices.DeleteFunc(slices.Collect(maps.Keys(summaries)), func(segment uint64) bool { return firstEnded(segment).IsZero() })
	slices.SortFunc(segments, func(a, b uint64) int { return firstEnded(a).Compare(firstEnded(b)) })
	var pending []*statepb.HistoryRow
	for i, segment := range segments {
		rows, err := h.rows(ctx, segment)
		if err != nil {
			return cutoff, err
		}
		// What a deposed leader has removed since the summary was made must not be freed twice.
		if bytes -= summaries[segment].users[user].bytes - summarize(rows, 0).users[user].bytes; bytes <= 0 {
			return cutoff, nil
		}
		pending = append(pending, slices.DeleteFunc(rows, func(row *statepb.HistoryRow) bool { return row.Application.GetUser() != user })...)
		slices.SortFunc(pending, func(a, b *statepb.HistoryRow) int { return ended(a).Compare(ended(b)) })
		// A row's turn has come once no unread segment can have an earlier one.
		for len(pending) > 0 && (i == len(segments)-1 || !ended(pending[0]).After(firstEnded(segments[i+1]))) {
			cutoff, bytes, pending = ended(pending[0]), bytes-pending[0].Bytes, pending[1:]
			if bytes <= 0 {
				return cutoff, nil
			}
		}
	}
	return cutoff, nil
}

// removeThrough takes each record before its logs, so that nobody is shown part of those as the whole.
func (h *History) removeThrough(ctx context.Context, segment uint64, cutoffs map[string]time.Time) error {
	rows, err := h.rows(ctx, segment)
	if err != nil {
		return err
	}
	due := slices.DeleteFunc(rows, func(row *statepb.HistoryRow) bool { return ended(row).After(cutoffs[row.Application.GetUser()]) })
	removed := make([]uint64, len(due))
	err = inParallel(due, func(i int, row *statepb.HistoryRow) error {
		if err := h.store.RemoveAll(ctx, h.recordPath(row.Number)); err != nil {
			return err
		}
		removed[i] = row.Number
		return h.store.RemoveAll(ctx, h.logsOf(row.Number))
	})
	return cmp.Or(err, h.update(ctx, segment, nil, removed))
}

func (h *History) removeIfEmpty(ctx context.Context, segment uint64) error {
	h.changing.Lock()
	defer h.changing.Unlock()
	if rows, err := h.changeIndex(ctx, segment, nil, nil); err != nil || len(rows) > 0 {
		return err
	}
	if err := h.store.RemoveAll(ctx, h.folder(segment)); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.summaries, segment)
	return nil
}
