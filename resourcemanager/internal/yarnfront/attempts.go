package yarnfront

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

const nodesAtOnce = 16

func (f *front) attempts(
	ctx context.Context, client *gateway.Client, request *yarnpb.GetApplicationAttemptsRequest,
) (*yarnpb.GetApplicationAttemptsResponse, error) {
	app, err := client.Application(ctx, yarn.ApplicationOf(request.GetApplicationId()))
	response := new(yarnpb.GetApplicationAttemptsResponse)
	for _, master := range app.GetMasters() {
		response.ApplicationAttempts = append(response.ApplicationAttempts, f.attemptReport(app, master))
	}
	return response, err
}

func (f *front) attempt(
	ctx context.Context, client *gateway.Client, request *yarnpb.GetApplicationAttemptReportRequest,
) (*yarnpb.GetApplicationAttemptReportResponse, error) {
	id := request.GetApplicationAttemptId()
	app, err := client.Application(ctx, yarn.ApplicationOf(id.GetApplicationId()))
	if err != nil {
		return nil, err
	}
	for _, master := range app.GetMasters() {
		if master.GetNumber() == uint32(id.GetAttemptId()) {
			return &yarnpb.GetApplicationAttemptReportResponse{ApplicationAttemptReport: f.attemptReport(app, master)}, nil
		}
	}
	return nil, ipc.Errorf(yarn.AttemptNotFound, "%s has no attempt %d among its latest", app.GetId(), id.GetAttemptId())
}

// latestAttemptStates follow from the application's.
var latestAttemptStates = map[yarnpb.YarnApplicationState]yarnpb.YarnApplicationAttemptState{
	yarnpb.YarnApplicationState_ACCEPTED: yarnpb.YarnApplicationAttemptState_APP_ATTEMPT_LAUNCHED,
	yarnpb.YarnApplicationState_RUNNING:  yarnpb.YarnApplicationAttemptState_APP_ATTEMPT_RUNNING,
	yarnpb.YarnApplicationState_FINISHED: yarnpb.YarnApplicationAttemptState_APP_ATTEMPT_FINISHED,
	yarnpb.YarnApplicationState_FAILED:   yarnpb.YarnApplicationAttemptState_APP_ATTEMPT_FAILED,
	yarnpb.YarnApplicationState_KILLED:   yarnpb.YarnApplicationAttemptState_APP_ATTEMPT_KILLED,
}

func (f *front) attemptReport(app *heddlev1.Application, master *heddlev1.MasterAttempt) *yarnpb.ApplicationAttemptReport {
	state := latestAttemptStates[stateOf(app)]
	host, port, page := f.endpoint(app)
	if master.GetNumber() != app.GetAttempt() || master.GetEnded() != nil && yarnterms.FinalStatus(app) == yarnterms.Undefined {
		state, host, port, page = yarnpb.YarnApplicationAttemptState_APP_ATTEMPT_FAILED, unavailable, -1, f.link(app, "")
	}
	return &yarnpb.ApplicationAttemptReport{
		ApplicationAttemptId:        yarn.AttemptProto(app.GetId(), master.GetNumber()),
		AmContainerId:               yarn.ContainerProto(app.GetId(), master.GetNumber(), master.GetContainerId()),
		YarnApplicationAttemptState: &state, Diagnostics: new(master.GetEnding()),
		Host: &host, RpcPort: &port, TrackingUrl: new(f.link(app, "")), OriginalTrackingUrl: &page,
		StartTime: millis(master.GetStarted()), FinishTime: millis(master.GetEnded()),
	}
}

func (f *front) containers(
	ctx context.Context, client *gateway.Client, request *yarnpb.GetContainersRequest,
) (*yarnpb.GetContainersResponse, error) {
	id := request.GetApplicationAttemptId()
	app, err := client.Application(ctx, yarn.ApplicationOf(id.GetApplicationId()))
	switch attempt := uint32(id.GetAttemptId()); {
	case err != nil:
		return nil, err
	case attempt == 0 || attempt > max(app.GetAttempt(), 1):
		return nil, ipc.Errorf(yarn.AttemptNotFound, "%s has no attempt %d", app.GetId(), id.GetAttemptId())
	case attempt < app.GetAttempt(): // Those that were kept belong to the latest.
		return new(yarnpb.GetContainersResponse), nil
	}
	live, err := f.liveContainers(ctx, client, app)
	return &yarnpb.GetContainersResponse{Containers: live}, err
}

func (f *front) container(
	ctx context.Context, client *gateway.Client, request *yarnpb.GetContainerReportRequest,
) (*yarnpb.GetContainerReportResponse, error) {
	application, _, number := yarn.ContainerOf(request.GetContainerId())
	app, err := client.Application(ctx, application)
	if err != nil {
		return nil, err
	}
	live, err := f.liveContainers(ctx, client, app)
	if err != nil {
		return nil, err
	}
	for _, report := range live {
		if report.GetContainerId().GetId() == int64(number) {
			return &yarnpb.GetContainerReportResponse{ContainerReport: report}, nil
		}
	}
	return nil, ipc.Errorf(yarn.ContainerNotFound, "%s is not running", yarn.ContainerName(request.GetContainerId()))
}

// liveContainers asks about every busy node, since the leader lists containers only by node.
func (f *front) liveContainers(ctx context.Context, client *gateway.Client, app *heddlev1.Application) ([]*yarnpb.ContainerReport, error) {
	if app.GetContainers() == 0 && app.GetMasterNode() == "" {
		return nil, nil
	}
	known, err := client.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	known = slices.DeleteFunc(known, func(node *heddlev1.Node) bool { return node.GetContainers() == 0 })
	found := make([][]*yarnpb.ContainerReport, len(known))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(nodesAtOnce)
	for i, node := range known {
		group.Go(func() error {
			detail, err := client.GetNode(ctx, &heddlev1.GetNodeRequest{Name: node.GetRef().GetName()})
			for _, container := range detail.GetContainers() {
				if container.GetApplicationId() == app.GetId() {
					found[i] = append(found[i], f.containerReport(app, node, container))
				}
			}
			return err
		})
	}
	err = group.Wait()
	return slices.SortedFunc(slices.Values(slices.Concat(found...)), func(a, b *yarnpb.ContainerReport) int {
		return cmp.Compare(a.GetContainerId().GetId(), b.GetContainerId().GetId())
	}), err
}

func (f *front) containerReport(app *heddlev1.Application, node *heddlev1.Node, container *heddlev1.Container) *yarnpb.ContainerReport {
	return &yarnpb.ContainerReport{
		ContainerId: yarn.ContainerProto(app.GetId(), container.GetAttempt(), container.GetId()),
		Resource:    yarn.ResourceProto(container.GetResources()), NodeId: nodeID(node), NodeHttpAddress: new(node.GetHttpUrl()),
		ContainerState: new(yarnpb.ContainerState_C_RUNNING), ContainerExitStatus: new(int32(yarn.ExitInvalid)), DiagnosticsInfo: new(""),
		LogUrl: new(f.link(app, fmt.Sprintf("/logs?container=%d", container.GetId()))),
	}
}
