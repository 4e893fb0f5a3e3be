package failover_test

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
)

// oldLeader lists as release 0.1.0 does: oldest first, whatever is asked.
type oldLeader struct{ heddlev1.ClientServiceClient }

func (oldLeader) ListApplications(
	_ context.Context, request *heddlev1.ListApplicationsRequest, _ ...grpc.CallOption,
) (*heddlev1.ListApplicationsResponse, error) {
	app := func(number int, user string) *heddlev1.Application {
		return &heddlev1.Application{Id: "application_7_" + strconv.Itoa(number), User: user}
	}
	if request.GetPageToken() == "" {
		return &heddlev1.ListApplicationsResponse{
			Applications: []*heddlev1.Application{app(9999, "ada"), app(10000, "grace")}, NextPageToken: "10001",
		}, nil
	}
	return &heddlev1.ListApplicationsResponse{Applications: []*heddlev1.Application{app(10001, "ada")}}, nil
}

func TestSearchFiltersAndOrdersForAnOldLeader(t *testing.T) {
	page, err := failover.Client{ClientServiceClient: oldLeader{}}.Search(t.Context(),
		&heddlev1.ListApplicationsRequest{NewestFirst: true, Filter: &heddlev1.ApplicationFilter{User: "ada"}})
	var ids []string
	for _, app := range page.GetApplications() {
		ids = append(ids, app.GetId())
	}
	if err != nil || page.GetNextPageToken() != "" || !slices.Equal(ids, []string{"application_7_10001", "application_7_9999"}) {
		t.Errorf("the page is %v, %v", page, err)
	}
}
