package yarnfront

import (
	"context"
	"crypto/hmac"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/yarn/yarnlaunch"
	"github.com/heddle/heddle/internal/yarn/yarnlaunch/nodetoken"
	"github.com/heddle/heddle/nodemanager/internal/containers"
	"github.com/heddle/heddle/nodemanager/internal/front"
)

const (
	// maxBatch bounds the containers of one call. Frameworks send one.
	maxBatch = 1000
	// maxShuffleKey is far above the 8 to 32 bytes that frameworks use.
	maxShuffleKey     = 256
	invalidAuxService = "org.apache.hadoop.yarn.exceptions.InvalidAuxServiceException"
	// roleVariable is how a job asks for the variables that lead to the node's AWS role.
	roleVariable = "HEDDLE_S3_CREDENTIALS"
)

// A containerService answers the container protocol. Its callers are attempts.
type containerService struct {
	containers  *containers.Manager
	shufflePort []byte
}

func serveContainers(ctx context.Context, listener net.Listener, node front.Node, shufflePort []byte) error {
	s := containerService{node.Containers, shufflePort}
	server := ipc.NewServer(s, node.Log)
	ipc.Handle(server, yarn.ContainerProtocol, "startContainers", s.start)
	ipc.Handle(server, yarn.ContainerProtocol, "stopContainers", s.stop)
	ipc.Handle(server, yarn.ContainerProtocol, "getContainerStatuses", s.statuses)
	refusals := prometheus.NewCounter(prometheus.CounterOpts{Name: "yarn_refusals_total", Help: "Logins and calls refused by the YARN front."})
	node.Metrics.MustRegister(refusals)
	server.Observe = func(outcome ipc.Outcome[identity.Identity]) {
		if outcome.Err != nil {
			refusals.Inc()
		}
	}
	// Until the keys have come every token would look false, and Java gives up on that. So it waits to be accepted.
	if node.Containers.AwaitTokenKeys(ctx) != nil {
		return nil //nolint:nilerr // ctx has ended
	}
	return server.Serve(ctx, listener)
}

// Password implements [ipc.Authenticator].
func (s containerService) Password(identifier []byte) ([]byte, error) {
	read, err := nodetoken.Read(identifier, s.containers.ContainerTokens)
	if err != nil {
		return nil, ipc.Errorf(ipc.InvalidToken, "%v", err)
	}
	return read.Password(yarn.NodeTokenKind), nil
}

// Caller implements [ipc.Authenticator].
func (s containerService) Caller(ctx context.Context, identifier []byte) (identity.Identity, error) {
	read, err := nodetoken.Read(identifier, s.containers.ContainerTokens)
	if err != nil {
		return identity.Identity{}, ipc.Errorf(ipc.InvalidToken, "%v", err)
	}
	caller := identity.Identity{Role: identity.Application, Name: read.Container.GetApplicationId(), Attempt: read.Attempt}
	if time.Now().After(read.Expires) {
		return caller, ipc.Errorf(ipc.InvalidToken, "the node token expired at %s", read.Expires.UTC().Format(time.RFC3339))
	}
	switch refusal := status.Convert(s.containers.CheckAttempt(ctx, caller)); refusal.Code() {
	case codes.OK:
		return caller, nil
	case codes.Unavailable:
		return caller, ipc.Errorf(yarn.NodeNotReady, "%s", refusal.Message())
	default:
		return caller, ipc.Errorf(ipc.InvalidToken, "the node token is void: %s", refusal.Message())
	}
}

func checkBatch(size int) error {
	if size > maxBatch {
		return ipc.Errorf(yarn.Exception, "one call may name at most %d containers, not %d", maxBatch, size)
	}
	return nil
}

// start may be repeated, as Java does when a connection breaks.
func (s containerService) start(
	ctx context.Context, caller identity.Identity, request *yarnpb.StartContainersRequest,
) (*yarnpb.StartContainersResponse, error) {
	if err := checkBatch(len(request.GetStartContainerRequest())); err != nil {
		return nil, err
	}
	response := &yarnpb.StartContainersResponse{ServicesMetaData: []*yarnpb.StringBytesMap{{Key: new(shuffleService), Value: s.shufflePort}}}
	for _, one := range request.GetStartContainerRequest() {
		shown := one.GetContainerToken()
		read, err := nodetoken.Read(shown.GetIdentifier(), s.containers.ContainerTokens)
		if err != nil || !hmac.Equal(shown.GetPassword(), read.Password(yarn.ContainerTokenKind)) {
			return nil, ipc.Errorf(ipc.InvalidToken, "the container token is not one of this node's")
		}
		launch, err := launchOf(one.GetContainerLaunchContext())
		if err == nil {
			err = s.containers.StartFromFront(ctx, caller, read.GrantToken, launch)
		}
		id := yarn.ContainerProto(read.Container.GetApplicationId(), read.Container.GetAttempt(), read.Container.GetId())
		switch status.Code(err) {
		case codes.OK, codes.AlreadyExists:
			response.SucceededRequests = append(response.SucceededRequests, id)
		case codes.Unavailable, codes.Canceled:
			return nil, ipc.Errorf(yarn.NodeNotReady, "%s", status.Convert(err).Message()) // Java tries again.
		default:
			response.FailedRequests = append(response.FailedRequests, failure(id, err))
		}
	}
	return response, nil
}

// launchOf has the launcher run a context. The services' data stays with the node.
func launchOf(given *yarnpb.ContainerLaunchContext) (l containers.FrontLaunch, err error) {
	if given == nil {
		return l, ipc.Errorf(yarn.Exception, "the request has no launch context")
	}
	for _, service := range given.GetServiceData() {
		if service.GetKey() != shuffleService {
			advice := ""
			if strings.HasPrefix(service.GetKey(), "spark") {
				advice = ": set spark.shuffle.service.enabled=false, and for dynamic allocation spark.dynamicAllocation.shuffleTracking.enabled=true"
			}
			return l, ipc.Errorf(invalidAuxService, "the node has no auxiliary service %.100q, only %s%s", service.GetKey(), shuffleService, advice)
		}
		key, err := token.UnmarshalToken(service.GetValue())
		if err != nil || len(key.Password) == 0 || len(key.Password) > maxShuffleKey {
			return l, ipc.Errorf(yarn.Exception, "the data for %s must be a token whose password has 1 to %d bytes", shuffleService, maxShuffleKey)
		}
		l.FileKey = slices.Clone(key.Password)
	}
	given.ServiceData = nil
	l.Launch = &heddlev1.Launch{Front: yarn.Front, Command: []string{yarnlaunch.Argument}}
	for _, variable := range given.GetEnvironment() {
		if variable.GetKey() == roleVariable {
			l.Launch.Environment = map[string]string{roleVariable: variable.GetValue()}
		}
	}
	if l.Input, err = proto.Marshal(given); err != nil {
		return l, fmt.Errorf("encode the launch: %w", err)
	}
	return l, nil
}

func failure(id *yarnpb.ContainerId, err error) *yarnpb.ContainerExceptionMap {
	if refusal, fromNode := status.FromError(err); fromNode {
		err = ipc.Errorf(yarn.InvalidContainer, "%s", refusal.Message())
	}
	return &yarnpb.ContainerExceptionMap{ContainerId: id, Exception: yarn.Serialize(err)}
}

// numberOf returns Heddle's id of one of the caller's containers.
func numberOf(id *yarnpb.ContainerId, caller identity.Identity) (uint64, error) {
	application, _, number := yarn.ContainerOf(id)
	if application != caller.Name {
		return 0, status.Errorf(codes.PermissionDenied, "%s does not belong to %s", yarn.ContainerName(id), caller.Name)
	}
	return number, nil
}

func (s containerService) stop(
	_ context.Context, caller identity.Identity, request *yarnpb.StopContainersRequest,
) (*yarnpb.StopContainersResponse, error) {
	if err := checkBatch(len(request.GetContainerId())); err != nil {
		return nil, err
	}
	response := new(yarnpb.StopContainersResponse)
	for _, id := range request.GetContainerId() {
		number, err := numberOf(id, caller)
		if err == nil {
			err = s.containers.Stop(caller, number)
		}
		if err != nil {
			response.FailedRequests = append(response.FailedRequests, failure(id, err))
		} else {
			response.SucceededRequests = append(response.SucceededRequests, id)
		}
	}
	return response, nil
}

func (s containerService) statuses(
	_ context.Context, caller identity.Identity, request *yarnpb.GetContainerStatusesRequest,
) (*yarnpb.GetContainerStatusesResponse, error) {
	if err := checkBatch(len(request.GetContainerId())); err != nil {
		return nil, err
	}
	response := new(yarnpb.GetContainerStatusesResponse)
	for _, id := range request.GetContainerId() {
		var known containers.Status
		number, err := numberOf(id, caller)
		if err == nil {
			known, err = s.containers.Status(caller, number)
		}
		if err != nil {
			response.FailedRequests = append(response.FailedRequests, failure(id, err))
		} else {
			response.Status = append(response.Status, statusOf(id, known))
		}
	}
	return response, nil
}

func statusOf(id *yarnpb.ContainerId, known containers.Status) *yarnpb.ContainerStatus {
	s := &yarnpb.ContainerStatus{
		ContainerId: id, State: yarnpb.ContainerState_C_NEW.Enum(), Diagnostics: new(known.Exit.GetDiagnostics()),
		Capability: yarn.ResourceProto(known.Resources),
	}
	switch {
	case known.Exit != nil:
		s.State, s.ExitStatus = yarnpb.ContainerState_C_COMPLETE.Enum(), new(yarn.ExitStatus(known.Exit))
	case known.Started:
		s.State = yarnpb.ContainerState_C_RUNNING.Enum()
	}
	return s
}
