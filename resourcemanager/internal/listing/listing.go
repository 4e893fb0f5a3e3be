// Package listing makes one page of applications out of several sources: the
// replicated state, and the history.
package listing

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/cluster/appfilter"
)

const (
	maxPageSize = 500
	maxWords    = 16
	maxFilter   = 4 << 10
	// These keep a page within one message, and the history's indexes small.
	maxDiagnostics, maxRecord = 1 << 10, 128
)

// A Query is a request for a page, checked.
type Query struct {
	Filter appfilter.Filter
	// Ended includes the applications that have settled.
	Ended       bool
	NewestFirst bool
	// From is the number of the first application that may be on the page.
	From uint64
	Size int
}

// Parse checks a request.
func Parse(request *heddlev1.ListApplicationsRequest) (Query, error) {
	query := Query{
		Filter: appfilter.Filter{ApplicationFilter: request.GetFilter()}, Ended: request.GetIncludeEnded() || request.GetIncludeHistory(),
		NewestFirst: request.GetNewestFirst(), Size: int(min(cmp.Or(request.GetPageSize(), maxPageSize), maxPageSize)),
	}
	if len(query.Filter.GetWords()) > maxWords || proto.Size(request.GetFilter()) > maxFilter {
		return query, status.Errorf(codes.InvalidArgument, "a search may have at most %d words, and %d bytes", maxWords, maxFilter)
	}
	if query.NewestFirst {
		query.From = math.MaxUint64
	}
	if token := request.GetPageToken(); token != "" {
		var err error
		if query.From, err = strconv.ParseUint(token, 10, 64); err != nil {
			return query, status.Errorf(codes.InvalidArgument, "%.80q is not a page token of this listing", token)
		}
	}
	return query, nil
}

// Compare orders two applications' numbers as the listing does.
func (q Query) Compare(a, b uint64) int {
	if q.NewestFirst {
		return cmp.Compare(b, a)
	}
	return cmp.Compare(a, b)
}

// A Page has all of one source's matches from the query's start up to Next.
type Page struct {
	rows []row
	// Next is the number to go on from, or zero at the end.
	Next uint64
}

type row struct {
	number uint64
	app    *heddlev1.Application
}

// Add takes the next match. If the page is full it ends there instead, and Add returns false.
func (p *Page) Add(query Query, number uint64, app *heddlev1.Application) bool {
	if len(p.rows) == query.Size {
		p.Next = number
		return false
	}
	p.rows = append(p.rows, row{number, app})
	return true
}

// Merge goes as far as both pages do. An application that is on both is taken from the first.
func Merge(query Query, first, second Page) Page {
	merged := Page{Next: first.Next}
	if first.Next == 0 || second.Next != 0 && query.Compare(second.Next, first.Next) < 0 {
		merged.Next = second.Next
	}
	rows := slices.Concat(first.rows, second.rows)
	slices.SortStableFunc(rows, func(a, b row) int { return query.Compare(a.number, b.number) })
	for _, row := range slices.CompactFunc(rows, func(a, b row) bool { return a.number == b.number }) {
		if merged.Next != 0 && query.Compare(row.number, merged.Next) >= 0 || !merged.Add(query, row.number, row.app) {
			break
		}
	}
	return merged
}

// Response is the page's wire form.
func (p Page) Response() *heddlev1.ListApplicationsResponse {
	response := new(heddlev1.ListApplicationsResponse)
	for _, row := range p.rows {
		response.Applications = append(response.Applications, row.app)
	}
	if p.Next != 0 {
		response.NextPageToken = strconv.FormatUint(p.Next, 10)
	}
	return response
}

// Brief cuts a status down, in place, to what a listing shows.
func Brief(app *heddlev1.Application) *heddlev1.Application {
	app.Masters, app.Diagnostics = nil, clip.Text(app.Diagnostics, maxDiagnostics)
	if app.Decision != nil {
		app.Decision.Record = clip.Text(app.Decision.Record, maxRecord)
	}
	if app.Summary != nil {
		app.Summary = &heddlev1.Summary{Progress: app.Summary.GetProgress(), Endpoint: app.Summary.GetEndpoint()}
	}
	return app
}
