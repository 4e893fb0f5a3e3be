package yarnfront

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

const (
	// maxListed bounds a listing, which has no pages, to the newest matches.
	maxListed = 10_000
	// maxConditions bounds a filter's lists, each of which is searched once for every application.
	maxConditions = 1000
	// unavailable is YARN's word for a value that is unknown or withheld. MapReduce's client looks for it.
	unavailable = "N/A"
)

func (f *front) application(
	ctx context.Context, client *gateway.Client, request *yarnpb.GetApplicationReportRequest,
) (*yarnpb.GetApplicationReportResponse, error) {
	app, err := client.Application(ctx, yarn.ApplicationOf(request.GetApplicationId()))
	if err != nil {
		return nil, err
	}
	report := f.report(app)
	if app.GetSummary().GetEndpoint().GetHost() != "" { // Only those who manage the application are shown that.
		key := f.clientKey(app.GetId(), app.GetSubmitted().AsTime())
		report.ClientToAmToken = yarn.MasterClientToken(key, report.GetCurrentApplicationAttemptId(), client.User).Proto()
	}
	return &yarnpb.GetApplicationReportResponse{ApplicationReport: report}, nil
}

func (f *front) report(app *heddlev1.Application) *yarnpb.ApplicationReport {
	final, progress := yarnterms.FinalStatus(app), app.GetSummary().GetProgress()
	if final != yarnterms.Undefined {
		progress = 1
	}
	host, port, page := f.endpoint(app)
	return &yarnpb.ApplicationReport{
		ApplicationId: yarn.ApplicationProto(app.GetId()), CurrentApplicationAttemptId: yarn.AttemptProto(app.GetId(), max(app.GetAttempt(), 1)),
		User: new(app.GetUser()), Queue: new(app.GetQueue()), Name: new(app.GetName()), ApplicationType: new(yarnterms.ApplicationType(app)),
		ApplicationTags: app.GetTags(), Priority: &yarnpb.Priority{Priority: new(app.GetPriority())},

		YarnApplicationState:   new(stateOf(app)),
		FinalApplicationStatus: new(yarnpb.FinalApplicationStatus(yarnpb.FinalApplicationStatus_value["APP_"+final])),
		Diagnostics:            new(diagnosticsOf(app)),
		Progress:               new(float32(progress)), AppResourceUsage: usageOf(app),

		Host: &host, RpcPort: &port, TrackingUrl: new(f.link(app, "")), OriginalTrackingUrl: &page,
		SubmitTime: millis(app.GetSubmitted()), StartTime: millis(app.GetSubmitted()),
		LaunchTime: millis(app.GetStarted()), FinishTime: millis(app.GetEnded()),
	}
}

func stateOf(app *heddlev1.Application) yarnpb.YarnApplicationState {
	return yarnpb.YarnApplicationState(yarnpb.YarnApplicationState_value[yarnterms.ApplicationState(app)])
}

func diagnosticsOf(app *heddlev1.Application) string {
	waiting := cmp.Or(app.GetWaiting(), app.GetSummary().GetWaiting())
	if waiting == "" || app.GetDiagnostics() != "" || yarnterms.FinalStatus(app) != yarnterms.Undefined {
		return app.GetDiagnostics()
	}
	return "Waiting: " + waiting
}

// endpoint says where the framework's master and its page are.
func (f *front) endpoint(app *heddlev1.Application) (host string, port int32, page string) {
	at := app.GetSummary().GetEndpoint()
	return cmp.Or(at.GetHost(), unavailable), cmp.Or(int32(at.GetPort()), -1), cmp.Or(at.GetUrl(), f.link(app, ""))
}

// link leads to Heddle's page of an application, or to one below it.
func (f *front) link(app *heddlev1.Application, below string) string {
	if f.PagesURL == "" {
		return unavailable
	}
	return f.PagesURL + "/apps/" + app.GetId() + below
}

// millis is zero for what has not happened.
func millis(t *timestamppb.Timestamp) *int64 { return new(t.AsTime().UnixMilli()) }

func usageOf(app *heddlev1.Application) *yarnpb.ApplicationResourceUsageReport {
	usage, held := app.GetUsage(), yarn.ResourceProto(app.GetHeld())
	memory, cores := int64(usage.GetMemoryByteMillis()/1e3/(1<<20)), int64(usage.GetCpuMicros()/1e6)
	seconds := []*yarnpb.StringLongMap{{Key: new(yarn.Memory), Value: &memory}, {Key: new(yarn.Cores), Value: &cores}}
	if gpus := int64(usage.GetGpuMillis() / 1e3); gpus > 0 {
		seconds = append(seconds, &yarnpb.StringLongMap{Key: new(yarn.GPUs), Value: &gpus})
	}
	return &yarnpb.ApplicationResourceUsageReport{
		NumUsedContainers: new(int32(app.GetContainers())),
		UsedResources:     held, NeededResources: held, ReservedResources: yarn.ResourceProto(nil),
		MemorySeconds: &memory, VcoreSeconds: &cores, ApplicationResourceUsageMap: seconds,
	}
}

func (f *front) applications(
	ctx context.Context, client *gateway.Client, request *yarnpb.GetApplicationsRequest,
) (*yarnpb.GetApplicationsResponse, error) {
	if len(request.GetQueues())+len(request.GetUsers())+len(request.GetApplicationStates()) > maxConditions {
		return nil, ipc.Errorf(yarn.Exception, "a listing may name at most %d queues, users and states", maxConditions)
	}
	queues, err := listQueues(ctx, client)
	if err != nil {
		return nil, err
	}
	for i, name := range request.GetQueues() {
		request.Queues[i] = queues.find(name)
	}
	limit, response := min(cmp.Or(request.GetLimit(), maxListed), maxListed), new(yarnpb.GetApplicationsResponse)
	for app, err := range client.Newest(ctx, roughFilter(request, client.User)) {
		if err != nil {
			return nil, err
		}
		if int64(len(response.Applications)) >= limit {
			break
		}
		if matches(request, app) {
			response.Applications = append(response.Applications, f.report(app))
		}
	}
	slices.Reverse(response.Applications)
	return response, nil
}

// roughFilter passes all that a request asks for, and spares the leader most of the history.
func roughFilter(request *yarnpb.GetApplicationsRequest, caller string) *heddlev1.ApplicationFilter {
	filter := &heddlev1.ApplicationFilter{
		Frameworks: request.GetApplicationTypes(), Tags: request.GetApplicationTags(), Name: request.GetName(),
	}
	if since := timestamppb.New(time.UnixMilli(request.GetStartBegin())); since.IsValid() {
		filter.Since = since
	}
	if request.GetScope() == yarnpb.ApplicationsRequestScope_OWN {
		filter.User = caller
	}
	hasEnded := func(state yarnpb.YarnApplicationState) bool { return state >= yarnpb.YarnApplicationState_FINISHED }
	if states := request.GetApplicationStates(); len(states) > 0 && !slices.ContainsFunc(states, hasEnded) {
		filter.States = []heddlev1.ApplicationState{
			heddlev1.ApplicationState_APPLICATION_STATE_PENDING, heddlev1.ApplicationState_APPLICATION_STATE_RUNNING,
		}
	}
	return filter
}

func matches(request *yarnpb.GetApplicationsRequest, app *heddlev1.Application) bool {
	within := func(t *timestamppb.Timestamp, begin, end int64) bool {
		return begin <= *millis(t) && *millis(t) <= cmp.Or(end, math.MaxInt64)
	}
	inQueue := func(queue string) bool { return queue == root || strings.HasPrefix(app.GetQueue()+".", queue+".") }
	return allows(request.GetApplicationStates(), stateOf(app)) && allows(request.GetUsers(), app.GetUser()) &&
		(len(request.GetQueues()) == 0 || slices.ContainsFunc(request.GetQueues(), inQueue)) &&
		cmp.Or(request.GetName(), app.GetName()) == app.GetName() &&
		within(app.GetSubmitted(), request.GetStartBegin(), request.GetStartEnd()) &&
		within(app.GetEnded(), request.GetFinishBegin(), request.GetFinishEnd())
}

// allows takes an empty list for no condition.
func allows[T comparable](list []T, value T) bool {
	return len(list) == 0 || slices.Contains(list, value)
}
