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
	"github.com/heddle/heddle/internal/cluster/checkup"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/storage"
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
		Answered: func(report *heddlev1.NodeReport) bool { return len(report.GetExits()) > 0 },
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

func (l *link) inspector() checkup.Inspector {
	return checkup.Inspector{
		Credentials: l.credentials, KeyFiles: []string{l.config.Credentials, l.config.HTTP.Certificate},
		Store: checkup.ClusterStore{Store: l.stores, Root: l.store}, Own: l.inspect,
	}
}

func (l *link) inspect(ctx context.Context, subject string) []*heddlev1.Finding {
	linked := checkup.Reachability.Judge(subject, checkup.Lasting(ctx, l.linked), "Its log says why.")
	limits, users := checkup.Isolation.Pass(subject), checkup.Isolation.Pass(subject)
	if l.cgroup == "" {
		limits = checkup.Isolation.Warn(subject, "it has no cgroup, so memory is only watched, and CPU and processes are not limited",
			"Run it from its systemd unit, on cgroup v2, with isolation: auto. Its log says what is missing.")
	}
	if l.accounts == nil {
		users = checkup.Isolation.Warn(subject, "containers run as its own account, and can read its key and each other's files",
			"Run it as root, with users.runAs: submitter.")
	} else if l.storeIsOpen(ctx) {
		users = checkup.Isolation.Warn(subject, "any account can enter the cluster store, and read every user's logs and shipped files",
			"Run chmod o-rwx on "+l.store.String()+".")
	}
	return append(checkup.AllListening(ctx, subject, l.leader.Addresses()), linked, limits, users)
}

// storeIsOpen cannot tell for S3, which has no modes. A store that is out of reach has a finding of its own.
func (n *node) storeIsOpen(ctx context.Context) bool {
	info, err := n.stores.Stat(ctx, n.store)
	return err == nil && n.store.Scheme() != storage.S3 && info.Mode&0o001 != 0
}
