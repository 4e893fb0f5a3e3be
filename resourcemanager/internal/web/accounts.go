package web

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

// A period is one of the choices on the usage page. A length of zero is all time.
type period struct {
	Value, Label string
	length       time.Duration
}

var periods = []period{
	{"1h", "1 hour", time.Hour}, {"1d", "1 day", 24 * time.Hour}, {"7d", "7 days", 7 * 24 * time.Hour},
	{"30d", "30 days", 30 * 24 * time.Hour}, {"all", "All time", 0},
}

type accountsContent struct {
	By, Period string
	Periods    []period
	Since      string
	// HasGPUs is false if nobody was granted any.
	HasGPUs bool
	Rows    []accountRow
	Pager   pager
}

type accountRow struct {
	Name             string
	Memory, CPU, GPU accountCell
}

// An accountCell has hours of one resource. Its shares are of the most that any row was granted or used.
type accountCell struct {
	Granted, Used           string
	GrantedShare, UsedShare float64
}

func accounts(r *http.Request, client *gateway.Client) (page, error) {
	c := accountsContent{By: cmp.Or(r.FormValue("by"), "user"), Period: cmp.Or(r.FormValue("since"), "30d"), Periods: periods}
	chosen := slices.IndexFunc(periods, func(p period) bool { return p.Value == c.Period })
	if chosen < 0 || c.By != "user" && c.By != "queue" {
		return page{}, status.Error(codes.InvalidArgument, "Usage is shown by user or by queue, since 1h, 1d, 7d, 30d or all.")
	}
	request := new(heddlev1.GetUsageRequest)
	if c.By == "queue" {
		request.By = heddlev1.UsageGrouping_USAGE_GROUPING_QUEUE
	}
	if length := periods[chosen].length; length > 0 {
		request.Since = timestamppb.New(time.Now().Add(-length))
	}
	answer, err := client.GetUsage(r.Context(), request)
	if err != nil {
		return page{}, err
	}
	c.Since = answer.GetSince().AsTime().Format("2 Jan 2006, 15:04 MST")
	c.HasGPUs = slices.ContainsFunc(answer.GetAccounts(), func(a *heddlev1.UsageAccount) bool { return a.GetUsage().GetGpuMillis() > 0 })
	c.Rows, c.Pager = pageOf(r, accountRows(answer.GetAccounts()))
	return page{template: "accounts", Title: "Usage", Section: "usage", Live: true, Content: c}, nil
}

// accountRows puts the largest first, by the resource of which each has its greatest share.
func accountRows(accounts []*heddlev1.UsageAccount) []accountRow {
	rows := make([]accountRow, len(accounts))
	column := func(perSecond float64, of func(*heddlev1.Usage) (granted, used float64), cell func(*accountRow) *accountCell) {
		var most float64
		for _, account := range accounts {
			granted, used := of(account.GetUsage())
			most = max(most, granted, used)
		}
		for i, account := range accounts {
			granted, used := of(account.GetUsage())
			rows[i].Name = account.GetName()
			*cell(&rows[i]) = accountCell{units.Hours(granted / perSecond), units.Hours(used / perSecond), clamp(granted / most), clamp(used / most)}
		}
	}
	column(1e3*float64(units.GiB), func(u *heddlev1.Usage) (_, _ float64) { return u.GetMemoryByteMillis(), u.GetUsedMemoryByteMillis() },
		func(row *accountRow) *accountCell { return &row.Memory })
	column(1e6, func(u *heddlev1.Usage) (_, _ float64) { return u.GetCpuMicros(), u.GetUsedCpuMicros() },
		func(row *accountRow) *accountCell { return &row.CPU })
	column(1e3, func(u *heddlev1.Usage) (_, _ float64) { return u.GetGpuMillis(), 0 },
		func(row *accountRow) *accountCell { return &row.GPU })
	size := func(row accountRow) float64 {
		return max(row.Memory.GrantedShare, row.CPU.GrantedShare, row.GPU.GrantedShare)
	}
	slices.SortStableFunc(rows, func(a, b accountRow) int { return cmp.Compare(size(b), size(a)) })
	return rows
}
