package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
)

// A link is the node's stream to the leading ResourceManager.
type link struct {
	*node
	connected atomic.Bool
	// reported is the health last sent on the current stream.
	reported *heddlev1.NodeHealth
}

// dial prepares the connections to the ResourceManagers, among them those that
// the node has been told of in earlier lives.
func (n *node) dial() (err error) {
	if n.leader, err = failover.Dial(n.config.ResourceManagers, n.credentials); err != nil {
		return err
	}
	n.onClose(func() { n.leader.Close() })
	return n.leader.Remember(filepath.Join(n.config.StateDir, "resourcemanagers"))
}

func (l *link) run(ctx context.Context) error {
	err := failover.Link[heddlev1.NodeReport, heddlev1.NodeOrders]{
		Open: func(ctx context.Context,
			conn grpc.ClientConnInterface) (grpc.BidiStreamingClient[heddlev1.NodeReport, heddlev1.NodeOrders], error) {
			return heddlev1.NewTrackerServiceClient(conn).Connect(ctx)
		},
		Hello: l.greet, Receive: l.receive, Next: l.next, Wake: l.containers.News(),
		Broken: func(err error) {
			l.connected.Store(false)
			l.config.Logger.Warn("no link to a ResourceManager; containers run on", "reason", status.Convert(err).Message())
		},
	}.Run(ctx, l.leader)
	return fmt.Errorf("the ResourceManager refuses node %s: %s", l.credentials.Name, status.Convert(err).Message())
}

func (l *link) greet() *heddlev1.NodeReport {
	hello, stored := proto.CloneOf(l.hello), l.containers.Node()
	hello.StateId, hello.ClusterId, hello.Incarnation = stored.StateID, stored.ClusterID, stored.Incarnation
	hello.Health = l.health.Health()
	return &heddlev1.NodeReport{Hello: hello}
}

func (l *link) receive(orders *heddlev1.NodeOrders) error {
	if err := l.containers.Obey(orders); err != nil {
		return err
	}
	if list := orders.GetRevocations(); list != nil {
		l.credentials.SetRevocations(list)
	}
	if renewed := orders.GetRenewed(); renewed != nil {
		l.renew(renewed.GetPem())
	}
	if welcome := orders.GetWelcome(); welcome != nil && !l.connected.Swap(true) {
		l.reported = nil
		l.config.Logger.Info("joined the cluster", "term", welcome.GetTerm(), "incarnation", welcome.GetIncarnation())
	}
	return nil
}

func (l *link) renew(pem []byte) {
	err := l.credentials.Replace(pem)
	if err == nil {
		err = identity.SaveRenewal(l.config.StateDir, pem)
	}
	if err != nil {
		l.config.Logger.Error("cannot keep renewed credentials, so after a restart the node may need new ones", "error", err)
		return
	}
	l.config.Logger.Info("credentials renewed", "expires", l.credentials.Holder().Expires)
}

func (l *link) next() *heddlev1.NodeReport {
	report := &heddlev1.NodeReport{Exits: l.containers.TakeExits()}
	if health := l.health.Health(); !proto.Equal(health, l.reported) {
		report.Health, l.reported = health, health
	}
	return report
}

func (l *link) linked() error {
	if !l.connected.Load() {
		return errors.New("there is no link to a ResourceManager")
	}
	return nil
}

// ready says why the node cannot take containers, if it cannot.
func (l *link) ready() error {
	if err := l.linked(); err != nil {
		return err
	}
	if problem := l.health.Health().GetProblem(); problem != "" {
		return errors.New(problem)
	}
	return nil
}
