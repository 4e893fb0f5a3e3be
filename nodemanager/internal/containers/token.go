package containers

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
)

// grantTimeout is how long a token waits for its grant, which the leader sends
// to the node and to the ApplicationMaster at the same time.
const grantTimeout = 2 * time.Second

// Start spends a token. Its errors are gRPC's.
func (m *Manager) Start(ctx context.Context, caller identity.Identity, request *heddlev1.StartContainerRequest) error {
	return m.startWithToken(ctx, caller, request.GetToken(), launch{Launch: request.GetLaunch(), credentials: request.GetCredentials()})
}

func (m *Manager) startWithToken(ctx context.Context, caller identity.Identity, token []byte, l launch) error {
	id, ok := identity.TokenContainer(token)
	if !ok {
		return status.Error(codes.PermissionDenied, "this is not a container token")
	}
	var started *container
	refusal := m.whenGranted(ctx, id, func(c *container) (refusal error) {
		started, refusal = m.spend(c, caller, token, l)
		return refusal
	})
	if started != nil {
		// Only an answer that a restart would not contradict is given.
		if err := await(ctx, started.recorded); err != nil {
			return status.FromContextError(err).Err()
		}
	}
	return refusal
}

// RequireUnstarted refuses a container unless it is the application's and waits
// for its token. Its errors are gRPC's.
func (m *Manager) RequireUnstarted(ctx context.Context, application string, id uint64) error {
	return m.whenGranted(ctx, id, func(c *container) error {
		switch {
		case c.application.id != application:
			return status.Errorf(codes.PermissionDenied, "container %d does not belong to %s", id, application)
		case c.started || c.exit != nil:
			return status.Errorf(codes.FailedPrecondition, "container %d has already started or ended", id)
		default:
			return nil
		}
	})
}

// whenGranted waits for a container's grant, and calls use with the lock held.
func (m *Manager) whenGranted(ctx context.Context, id uint64, use func(*container) error) error {
	known := func() bool { return m.containers[id] != nil }
	return m.whenKnown(ctx, fmt.Sprint("container ", id), known, func() error { return use(m.containers[id]) })
}

// whenKnown waits for the grant that makes something known, and calls use. Both functions have the lock held.
func (m *Manager) whenKnown(ctx context.Context, what string, known func() bool, use func() error) error {
	timeout, cancel := context.WithTimeout(ctx, grantTimeout)
	defer cancel()
	m.mu.Lock()
	defer m.mu.Unlock()
	for {
		switch {
		case m.closed:
			return status.Errorf(codes.Unavailable, "node %s is stopping", m.config.Node.Name)
		case known():
			return use()
		case timeout.Err() == nil:
			assigned := m.assigned
			m.mu.Unlock()
			_ = await(timeout, assigned)
			m.mu.Lock()
		case time.Since(m.heard) < 3*failover.LeaderHeartbeat:
			return status.Errorf(codes.FailedPrecondition, "%s is not granted on node %s", what, m.config.Node.Name)
		default:
			return status.Errorf(codes.Unavailable, "node %s has not heard from a ResourceManager of %s", m.config.Node.Name, what)
		}
	}
}

// spend returns the container if it has been started, now or before.
func (m *Manager) spend(c *container, caller identity.Identity, token []byte, l launch) (*container, error) {
	signedWith := func(key []byte) bool { return identity.TokenKey(key).Verify(token, c.grant) }
	switch {
	case c.application.id != caller.Name,
		c.grant != nil && (c.grant.GetAttempt() != caller.Attempt || !slices.ContainsFunc(m.tokenKeys, signedWith)):
		return nil, status.Errorf(codes.PermissionDenied, "the token is not valid for container %d and attempt %d of %s",
			c.id, caller.Attempt, caller)
	case c.started:
		return c, status.Errorf(codes.AlreadyExists, "container %d has been started before", c.id)
	case c.exit != nil:
		return nil, status.Errorf(codes.FailedPrecondition, "container %d has ended: %s", c.id, c.exit.GetDiagnostics())
	}
	m.start(c, l)
	return c, nil
}
