package containers

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/failover"
	"github.com/heddle/heddle/internal/identity"
)

// grantPatience is how long a token waits for its grant, which the leader sends
// to the node and to the ApplicationMaster at the same time.
const grantPatience = 2 * time.Second

// Start spends a token. Its errors are gRPC's.
func (m *Manager) Start(ctx context.Context, caller identity.Identity, request *heddlev1.StartContainerRequest) error {
	id, ok := identity.TokenContainer(request.GetToken())
	if !ok {
		return status.Error(codes.PermissionDenied, "this is not a container token")
	}
	patience, cancel := context.WithTimeout(ctx, grantPatience)
	defer cancel()
	for {
		m.mu.Lock()
		assigned, connected := m.assigned, time.Since(m.heard) < 3*failover.LeaderHeartbeat
		c, refusal := m.spend(id, caller, request)
		m.mu.Unlock()
		switch {
		case c != nil:
			// Only an answer that a restart would not contradict is given.
			if err := await(ctx, c.recorded); err != nil {
				return status.FromContextError(err).Err()
			}
			return refusal
		case refusal != nil:
			return refusal
		case patience.Err() == nil:
			_ = await(patience, assigned)
		case connected:
			return status.Errorf(codes.FailedPrecondition, "container %d is not granted on node %s", id, m.config.Node.Name)
		default:
			return status.Errorf(codes.Unavailable, "node %s has not heard from a ResourceManager of container %d", m.config.Node.Name, id)
		}
	}
}

// spend returns the container if it has been started, now or before, and neither
// that nor an error if its grant has not come.
func (m *Manager) spend(id uint64, caller identity.Identity, request *heddlev1.StartContainerRequest) (*container, error) {
	c := m.containers[id]
	signedWith := func(key []byte) bool { return identity.TokenKey(key).Verify(request.GetToken(), c.grant) }
	switch {
	case m.closed:
		return nil, status.Errorf(codes.Unavailable, "node %s is stopping", m.config.Node.Name)
	case c == nil:
		return nil, nil
	case c.application.id != caller.Name,
		c.grant != nil && (c.grant.GetAttempt() != caller.Attempt || !slices.ContainsFunc(m.tokenKeys, signedWith)):
		return nil, status.Errorf(codes.PermissionDenied, "the token is not valid for container %d and attempt %d of %s", id, caller.Attempt, caller)
	case c.started:
		return c, status.Errorf(codes.AlreadyExists, "container %d has been started before", id)
	case c.exit != nil:
		return nil, status.Errorf(codes.FailedPrecondition, "container %d has ended: %s", id, c.exit.GetDiagnostics())
	}
	m.start(c, request.GetLaunch(), request.GetCredentials())
	return c, nil
}
