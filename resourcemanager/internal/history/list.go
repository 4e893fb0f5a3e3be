package history

import (
	"context"
	"maps"
	"slices"

	"github.com/heddle/heddle/resourcemanager/internal/listing"
)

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
