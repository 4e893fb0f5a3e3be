// Package submission holds the checks that a user's submission, kill or move must
// pass before the leader sees it. It takes the caller as a value, so that any front
// can use it: gRPC today, and through that the REST API and the web pages.
package submission

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/policy"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

// A Gate is safe for concurrent use. Its errors are gRPC statuses.
type Gate struct {
	Policy    *policy.Policy
	Authority *identity.Authority
	Replica   *replica.Replica
	// HasFile reports whether a user has uploaded a file.
	HasFile func(ctx context.Context, user, digest string) (bool, error)
	// Archived finds an application in the history.
	Archived   func(ctx context.Context, id string) (*heddlev1.Application, error)
	MaxPerHour int

	// rates belong to the replica's goroutine.
	rates map[rateKey]*rate.Limiter
}

// A rateKey counts a user's reservations apart from their submissions, since one application may take both.
type rateKey struct{ holder, what string }

// Reserve checks the caller's rate, and has the leader commit an id for a later submission.
func (g *Gate) Reserve(
	ctx context.Context, caller identity.Identity, request *heddlev1.ReserveApplicationRequest,
) (*heddlev1.ReserveApplicationResponse, error) {
	return replica.Call(ctx, g.Replica, func(l *leader.Leader, reply func(*heddlev1.ReserveApplicationResponse, error)) {
		if err := g.checkRate(caller, "reservations"); err != nil {
			reply(nil, err)
		} else {
			l.Reserve(caller.Name, request, reply)
		}
	})
}

// Submit checks a submission's form, files, queue and rate, and has the leader commit it.
func (g *Gate) Submit(ctx context.Context, caller identity.Identity, request *heddlev1.SubmitRequest) (*heddlev1.SubmitResponse, error) {
	if err := leader.CheckSubmission(request); err != nil {
		return nil, err
	}
	for _, file := range request.GetSpec().GetMaster().GetFiles() {
		if present, err := g.HasFile(ctx, caller.Name, file.GetDigest()); err != nil {
			return nil, err
		} else if !present {
			return nil, status.Errorf(codes.FailedPrecondition, "the file %s is not in the cluster store; upload it first", file.GetName())
		}
	}
	if err := g.sealEnvironment(request.GetSpec().GetMaster()); err != nil {
		return nil, err
	}
	return replica.Call(ctx, g.Replica, func(l *leader.Leader, reply func(*heddlev1.SubmitResponse, error)) {
		if err := g.admit(caller, l.State(), request); err != nil {
			reply(nil, err)
		} else {
			l.Submit(caller.Name, request, reply)
		}
	})
}

// admit lets a retry through, whose caller must not hear that a running application was refused.
func (g *Gate) admit(caller identity.Identity, current *state.State, request *heddlev1.SubmitRequest) error {
	if id := request.GetApplicationId(); id != "" {
		if app := current.ByID(id); app != nil && app.User == caller.Name {
			return nil
		}
	} else if current.HasRequest(caller.Name, request.GetRequestId()) {
		return nil
	}
	if err := g.Policy.CheckSubmitter(caller, current.Queues(), cmp.Or(request.GetSpec().GetQueue(), state.DefaultQueue)); err != nil {
		return err
	}
	return g.checkRate(caller, "submissions")
}

func (g *Gate) checkRate(caller identity.Identity, what string) error {
	key := rateKey{cmp.Or(caller.Proxy, caller.Name), what}
	if g.rates == nil {
		g.rates = map[rateKey]*rate.Limiter{}
	}
	if g.rates[key] == nil {
		g.rates[key] = rate.NewLimiter(rate.Limit(float64(g.MaxPerHour)/time.Hour.Seconds()), g.MaxPerHour)
	}
	if !g.rates[key].Allow() {
		return status.Errorf(codes.ResourceExhausted,
			"%s has used up the %d %s that are the cluster's maxSubmissionsPerHour; try again later", key.holder, g.MaxPerHour, what)
	}
	return nil
}

// CheckOwner lets through those who manage an application. If queue is not nil,
// the caller must also be allowed to submit to that.
func (g *Gate) CheckOwner(ctx context.Context, caller identity.Identity, id string, queue *string) error {
	if g.Policy.IsAdmin(caller) {
		return nil
	}
	var queues []*heddlev1.QueueSpec
	app, err := replica.Read(ctx, g.Replica, func(l *leader.Leader) (app *heddlev1.Application, _ error) {
		queues = l.State().Queues()
		if record := l.State().ByID(id); record != nil {
			app = &heddlev1.Application{User: record.User, Queue: record.Spec.GetQueue()}
		}
		return app, nil
	})
	if err == nil && app == nil {
		app, err = g.Archived(ctx, id)
	}
	switch {
	case err != nil:
		return err
	case !g.Policy.Manages(caller, queues, app.GetUser(), app.GetQueue()):
		return status.Errorf(codes.PermissionDenied, "%s belongs to %s, and %s is not an admin", id, app.GetUser(), caller.Name)
	case queue != nil:
		return g.Policy.CheckSubmitter(caller, queues, *queue)
	default:
		return nil
	}
}

// sealEnvironment keeps a launch's variables out of the Raft log and snapshots.
func (g *Gate) sealEnvironment(launch *heddlev1.Launch) error {
	if len(launch.GetSealedEnvironment()) > 0 {
		return status.Error(codes.InvalidArgument, "a submission may not set sealed_environment")
	}
	if len(launch.GetEnvironment()) == 0 {
		return nil
	}
	data, err := proto.Marshal(&heddlev1.Launch{Environment: launch.GetEnvironment()})
	launch.Environment, launch.SealedEnvironment = nil, g.Authority.Seal(data)
	return err
}

// Unsealed returns a copy of launch with its variables. One whose key has been
// retired stays sealed, and a node that is given it says so.
func (g *Gate) Unsealed(launch *heddlev1.Launch) *heddlev1.Launch {
	if len(launch.GetSealedEnvironment()) == 0 {
		return launch
	}
	opened := new(heddlev1.Launch)
	if data, err := g.Authority.Open(launch.GetSealedEnvironment()); err != nil || proto.Unmarshal(data, opened) != nil {
		return launch
	}
	proto.Merge(opened, launch)
	opened.SealedEnvironment = nil
	return opened
}
