package api

import (
	"context"
	"fmt"
	"net"

	"github.com/heddle/heddle/api/heddlev1"
)

// A Lease is a container from a [Pool]. Its resources are held until it has been run
// or released.
type Lease struct {
	master *Master
	grant  *heddlev1.Grant
	// life ends with the container, after exit is set, or with the connection.
	life context.Context
	end  context.CancelFunc
	exit *heddlev1.Exit
}

// Container says what was granted, and where.
func (l *Lease) Container() *heddlev1.Container { return l.grant.GetContainer() }

// Host is the name or address by which the cluster knows the container's node.
func (l *Lease) Host() string {
	host, _, _ := net.SplitHostPort(l.Container().GetNode().GetAddress()) // The ResourceManager has checked it.
	return host
}

// ReservePorts returns up to 64 TCP ports that the node keeps free until the
// container starts, if that is within a minute.
func (l *Lease) ReservePorts(ctx context.Context, count int) (ports []uint32, err error) {
	ctx, cancel := l.bind(ctx)
	defer cancel()
	node := l.Container().GetNode()
	err = l.master.container.tryNode(ctx, node, func(client heddlev1.NodeServiceClient) error {
		response, err := client.ReservePorts(ctx, &heddlev1.ReservePortsRequest{ContainerId: l.Container().GetId(), Count: uint32(count)})
		ports = response.GetPorts()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reserve ports on node %s: %w", node.GetName(), err)
	}
	return ports, nil
}

// Run starts launch in the container and waits for its end. If ctx ends first,
// it has the container stopped and waits for that. A container that its node
// does not take on, or that outlasts the ApplicationMaster's attempt, ends as lost.
func (l *Lease) Run(ctx context.Context, launch *heddlev1.Launch) *heddlev1.Exit {
	ctx, cancel := l.bind(ctx)
	defer cancel()
	if err := l.master.Start(ctx, l.grant, launch); err != nil && ctx.Err() == nil {
		l.Release()
		return l.lost(fmt.Errorf("it could not be started: %w", err))
	}
	<-ctx.Done()
	l.Release()
	<-l.life.Done()
	if l.master.link.Err() != nil {
		return l.lost(l.master.Err())
	}
	return l.exit
}

// Release gives the container back, started or not, unless it has ended.
func (l *Lease) Release() { l.master.Release(l.Container().GetId()) }

func (l *Lease) lost(cause error) *heddlev1.Exit {
	return &heddlev1.Exit{ContainerId: l.Container().GetId(), Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Diagnostics: cause.Error()}
}

// bind returns a context that also ends with the container.
func (l *Lease) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(l.life, cancel)
	return ctx, func() { stop(); cancel() }
}
