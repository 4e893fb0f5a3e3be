package yarnfront

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

func newApplication(ctx context.Context, client *gateway.Client, _ *emptypb.Empty) (*yarnpb.GetNewApplicationResponse, error) {
	reserved, err := client.ReserveApplication(ctx, &heddlev1.ReserveApplicationRequest{Front: yarn.Front})
	largest := reserved.GetLargestContainer()
	if largest.GetMemoryBytes() == 0 {
		// No node has the front. Frameworks would blame their own sizes, whereas an application that waits says why.
		largest = &heddlev1.Resources{MemoryBytes: math.MaxInt64, MilliCpus: math.MaxInt64}
	}
	return &yarnpb.GetNewApplicationResponse{
		ApplicationId: yarn.ApplicationProto(reserved.GetApplicationId()), MaximumCapability: yarn.ResourceProto(largest),
	}, err
}

func (f *front) submit(ctx context.Context, client *gateway.Client, request *yarnpb.SubmitApplicationRequest) (*emptypb.Empty, error) {
	submission := request.GetApplicationSubmissionContext()
	id := yarn.ApplicationOf(submission.GetApplicationId())
	queues, err := listQueues(ctx, client)
	if err != nil {
		return nil, err
	}
	spec, content, err := specOf(submission, queues.find(submission.GetQueue()))
	if err != nil {
		f.Audit(client.User, "Submit", id, status.Error(codes.InvalidArgument, err.Error()))
		return nil, err
	}
	file, err := client.Upload(ctx, yarn.SubmissionFile, content)
	if err != nil {
		return nil, err
	}
	spec.Master.Files = []*heddlev1.File{file}
	now := time.Now()
	spec.Master.Environment[yarn.ClientKeyVariable] = f.clientKey(id, now)
	spec.Master.Environment["APP_SUBMIT_TIME_ENV"] = strconv.FormatInt(now.UnixMilli(), 10) // Java's masters insist on it.
	_, err = client.Submit(ctx, &heddlev1.SubmitRequest{Spec: spec, ApplicationId: id})
	return new(emptypb.Empty), err
}

func (f *front) clientKey(application string, submitted time.Time) string {
	return hex.EncodeToString(f.Authority.FrontSecret(yarn.Front, application, submitted))
}

func kill(ctx context.Context, client *gateway.Client, request *yarnpb.KillApplicationRequest) (*yarnpb.KillApplicationResponse, error) {
	id := yarn.ApplicationOf(request.GetApplicationId())
	_, err := client.KillApplication(ctx, &heddlev1.KillApplicationRequest{Id: id})
	// Frameworks kill their applications to be sure that they have ended, and YARN lets that pass for one that has.
	if status.Code(err) == codes.FailedPrecondition {
		if app, _ := client.Application(ctx, id); app.GetFront() == yarn.Front {
			err = nil
		}
	}
	return &yarnpb.KillApplicationResponse{IsKillCompleted: new(true)}, err
}

func move(ctx context.Context, client *gateway.Client, request *yarnpb.MoveApplicationAcrossQueuesRequest) (*emptypb.Empty, error) {
	queues, err := listQueues(ctx, client)
	if err == nil {
		_, err = client.UpdateApplication(ctx, &heddlev1.UpdateApplicationRequest{
			Id: yarn.ApplicationOf(request.GetApplicationId()), Queue: new(queues.find(request.GetTargetQueue())), ChangeId: rand.Text(),
		})
	}
	return new(emptypb.Empty), err
}

func setPriority(
	ctx context.Context, client *gateway.Client, request *yarnpb.UpdateApplicationPriorityRequest,
) (*yarnpb.UpdateApplicationPriorityResponse, error) {
	app, err := client.UpdateApplication(ctx, &heddlev1.UpdateApplicationRequest{
		Id: yarn.ApplicationOf(request.GetApplicationId()), Priority: new(request.GetApplicationPriority().GetPriority()), ChangeId: rand.Text(),
	})
	return &yarnpb.UpdateApplicationPriorityResponse{ApplicationPriority: &yarnpb.Priority{Priority: new(app.GetPriority())}}, err
}
