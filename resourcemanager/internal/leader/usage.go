package leader

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/metering"
)

// Usage sums the accounts over a period, running containers included.
func (l *Leader) Usage(request *heddlev1.GetUsageRequest) (*heddlev1.GetUsageResponse, error) {
	began, through := l.state.Metered()
	if began == 0 {
		return nil, status.Error(codes.FailedPrecondition,
			"the cluster keeps no accounts yet: upgrade every ResourceManager, and then run heddle cluster upgrade")
	}
	now := max(l.now.UnixNano(), through) + 1 // It is later than every reading.
	boundary := func(asked *timestamppb.Timestamp, unset int64) int64 {
		switch t := asked.AsTime(); {
		case asked == nil:
			return unset
		case !t.After(time.Unix(0, began)):
			return began
		case !t.Before(time.Unix(0, now)):
			return now
		default:
			return max(metering.RoundDown(t.UnixNano(), now), began)
		}
	}
	if request.GetUntil() != nil && request.GetUntil().AsTime().Before(request.GetSince().AsTime()) {
		return nil, invalid("the period ends before it begins")
	}
	since, until := boundary(request.GetSince(), began), boundary(request.GetUntil(), now)
	sums := map[string]*heddlev1.Usage{}
	for _, account := range l.state.Accounts() {
		name := account.User
		if request.GetBy() == heddlev1.UsageGrouping_USAGE_GROUPING_QUEUE {
			name = account.Queue
		}
		if usage := metering.Between(account.Readings, since, until); proto.Size(usage) > 0 {
			sums[name] = metering.Plus(sums[name], usage)
		}
	}
	response := &heddlev1.GetUsageResponse{Since: stamp(since), Until: stamp(until)}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		response.Accounts = append(response.Accounts, &heddlev1.UsageAccount{Name: name, Usage: sums[name]})
	}
	return response, nil
}
