// Package yarnfront serves YARN's client protocol and MapReduce's history protocol. Every ResourceManager
// answers, by calling the leader as the user whose token it was shown. So the leader's rules hold here as
// they do over gRPC, and a client notices a change of leader only if its own ResourceManager has died.
package yarnfront

import (
	"context"
	"errors"
	"net"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

type front struct {
	gateway.Host
	server *ipc.Server[*gateway.Client]
}

// Serve is a [gateway.Front].
func Serve(ctx context.Context, listener net.Listener, host gateway.Host) error {
	f := &front{Host: host}
	f.server = ipc.NewServer(f, host.Log)
	f.serveClients()
	f.serveHistory()
	f.countCalls()
	return f.server.Serve(ctx, listener)
}

func (f *front) serveClients() {
	handle(f, yarn.ClientProtocol, "getNewApplication", newApplication)
	handle(f, yarn.ClientProtocol, "submitApplication", f.submit)
	handle(f, yarn.ClientProtocol, "forceKillApplication", kill)
	handle(f, yarn.ClientProtocol, "moveApplicationAcrossQueues", move)
	handle(f, yarn.ClientProtocol, "updateApplicationPriority", setPriority)
	handle(f, yarn.ClientProtocol, "getApplicationReport", f.application)
	handle(f, yarn.ClientProtocol, "getApplications", f.applications)
	handle(f, yarn.ClientProtocol, "getApplicationAttemptReport", f.attempt)
	handle(f, yarn.ClientProtocol, "getApplicationAttempts", f.attempts)
	handle(f, yarn.ClientProtocol, "getContainerReport", f.container)
	handle(f, yarn.ClientProtocol, "getContainers", f.containers)
	handle(f, yarn.ClientProtocol, "getClusterMetrics", clusterMetrics)
	handle(f, yarn.ClientProtocol, "getClusterNodes", nodes)
	handle(f, yarn.ClientProtocol, "getClusterNodeLabels", nodeLabels)
	handle(f, yarn.ClientProtocol, "getResourceTypeInfo", resourceTypes)
	handle(f, yarn.ClientProtocol, "getQueueInfo", f.queue)
	handle(f, yarn.ClientProtocol, "getQueueUserAcls", queueAccess)
}

// handle adds a method whose errors may be the leader's.
func handle[R any, Request interface {
	*R
	proto.Message
}, Response proto.Message](f *front, protocol, method string, serve func(context.Context, *gateway.Client, Request) (Response, error)) {
	ipc.Handle(f.server, protocol, method, func(ctx context.Context, client *gateway.Client, request Request) (Response, error) {
		ctx, cancel := context.WithTimeout(ctx, gateway.Timeout)
		defer cancel()
		response, err := serve(ctx, client, request)
		return response, exception(err)
	})
}

// exception gives an error the class that makes YARN's clients do the right thing.
func exception(err error) error {
	answer, isStatus := status.FromError(err)
	switch {
	case errors.Is(err, failover.ErrNoLeader) || failover.Retryable(err):
		return ipc.Errorf(ipc.StandbyException, "%s", answer.Message()) // The client tries again, and every call may be repeated.
	case err == nil || !isStatus:
		return err
	case answer.Code() == codes.Unauthenticated:
		return ipc.Errorf(ipc.InvalidToken, "%s; %s", answer.Message(), getAnother)
	case answer.Code() == codes.NotFound:
		return ipc.Errorf(yarn.ApplicationNotFound, "%s", answer.Message())
	default:
		return ipc.Errorf(yarn.Exception, "%s", answer.Message())
	}
}

const getAnother = `"heddle yarn configure" gives a new token`

// claims returns the part of an identifier that its password vouches for. The rest is only for Java's logs.
func claims(identifier []byte) []byte {
	var outer yarnpb.DelegationTokenIdentifier
	_ = proto.Unmarshal(identifier, &outer) // The authority refuses what that leaves.
	return outer.GetBearer()
}

// Password implements [ipc.Authenticator].
func (f *front) Password(identifier []byte) ([]byte, error) {
	_, password, err := f.Authority.FrontToken(yarn.Front, claims(identifier))
	if err != nil {
		return nil, ipc.Errorf(ipc.InvalidToken, "%v; %s", err, getAnother)
	}
	return password, nil
}

// Caller implements [ipc.Authenticator].
func (f *front) Caller(_ context.Context, identifier []byte) (*gateway.Client, error) {
	client, err := f.AdmitAtFront(yarn.Front, claims(identifier))
	return client, exception(err)
}

func (f *front) countCalls() {
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "heddle_resourcemanager_yarn_calls_total", Help: "Calls of YARN's protocols, and logins that were refused.",
	}, []string{"method", "outcome"})
	f.Metrics.MustRegister(calls)
	f.server.Observe = func(call ipc.Outcome[*gateway.Client]) {
		method, outcome := call.Method, "OK"
		if method == "" {
			method = "login"
		}
		if call.Err != nil {
			class := ipc.AsError(call.Err).Class
			outcome = class[strings.LastIndexAny(class, ".$")+1:]
			f.Log.Debug("refused a YARN client", "method", method, "from", call.Remote.String(), "error", call.Err)
		}
		calls.WithLabelValues(method, outcome).Inc()
	}
}
