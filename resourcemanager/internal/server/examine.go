package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/version"
	"github.com/heddle/heddle/internal/cluster/checkup"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

const inspectionsAtOnce = 64

func (s *Server) inspector() checkup.Inspector {
	return checkup.Inspector{
		Credentials: s.Credentials, KeyFiles: s.KeyFiles, Store: s.Probed, Shared: s.sharedSettings,
		Own: func(ctx context.Context, subject string) []*heddlev1.Finding {
			return append(checkup.AllListening(ctx, subject, s.addresses()),
				checkup.Certificates.Judge(subject, s.Authority.CheckFile(s.AuthorityFile),
					"Copy this cluster's authority.pem there, or it will not start again."),
				checkup.Health.Judge(subject, checkup.Lasting(ctx, s.Ready), "Read its log, and check the disk under its dataDir."))
		},
	}
}

func (s *adminService) Examine(_ *heddlev1.ExamineRequest, stream grpc.ServerStreamingServer[heddlev1.Examination]) error {
	ctx := stream.Context()
	return s.asAdmin(ctx, "Examine", "cluster", func() error {
		cluster, err := clientService{Server: s.Server}.GetCluster(ctx, nil)
		if err != nil {
			return err
		}
		nodes, err := s.allNodes(ctx)
		if err != nil {
			return err
		}
		findings := append(judgeMembers(cluster, nodes), judgeFronts(cluster, nodes)...)
		if s.Authority.Rotating() {
			findings = append(findings, checkup.Certificates.Warn("the cluster", "its signing key is being replaced: "+s.Authority.String(),
				"Finish with heddle authority. Before retire-key, every user must run heddle renew, and "+
					"the applications from before use-key must end."))
		}
		if err := stream.Send(&heddlev1.Examination{Clock: timestamppb.Now(), Findings: findings}); err != nil {
			return err
		}
		var sending sync.Mutex
		tell := func(findings ...*heddlev1.Finding) error {
			sending.Lock()
			defer sending.Unlock()
			return stream.Send(&heddlev1.Examination{Findings: findings})
		}
		return s.inspectAll(ctx, cluster, nodes, tell)
	})
}

func (s *adminService) allNodes(ctx context.Context) ([]*heddlev1.Node, error) {
	return failover.AllPages(func(token string) ([]*heddlev1.Node, string, error) {
		page, err := clientService{Server: s.Server}.ListNodes(ctx, &heddlev1.ListNodesRequest{PageToken: token})
		return page.GetNodes(), page.GetNextPageToken(), err
	})
}

func (s *adminService) inspectAll(
	ctx context.Context, cluster *heddlev1.Cluster, nodes []*heddlev1.Node, tell func(...*heddlev1.Finding) error,
) error {
	self := s.Credentials.String()
	probe, made := s.Probed.NewProbe(ctx, self)
	var group errgroup.Group
	group.SetLimit(inspectionsAtOnce)
	group.Go(func() error { return tell(made) })
	for _, member := range cluster.GetResourceManagers() {
		group.Go(func() error {
			return tell(s.inspect(ctx, identity.Identity{Role: identity.ResourceManager, Name: member.GetName()}, member.GetAddress(), probe)...)
		})
	}
	for _, node := range nodes {
		group.Go(func() error {
			id := identity.Identity{Role: identity.Node, Name: node.GetRef().GetName()}
			findings := []*heddlev1.Finding{judgeNode(id.String(), node)}
			// A drained node may be switched off.
			if state := node.GetState(); state != heddlev1.NodeState_NODE_STATE_LOST && state != heddlev1.NodeState_NODE_STATE_DRAINED {
				findings = append(findings, s.inspect(ctx, id, node.GetRef().GetAddress(), probe)...)
			}
			return tell(findings...)
		})
	}
	err := group.Wait()
	if left := probe.Remove(ctx, self); left != nil && err == nil {
		return tell(left)
	}
	return err
}

// inspect calls a service at the address that others are given for it.
func (s *Server) inspect(ctx context.Context, id identity.Identity, address string, probe checkup.Probe) []*heddlev1.Finding {
	subject := id.String()
	ctx, cancel := context.WithTimeout(ctx, 2*checkup.Timeout+checkup.StoreTimeout)
	defer cancel()
	asked := time.Now()
	seen, err := s.inspection(ctx, id, address, probe.Name)
	if err != nil {
		problem := fmt.Sprintf("the leader cannot call it at %s: %s", address, status.Convert(err).Message())
		return []*heddlev1.Finding{checkup.Reachability.Fail(subject, problem,
			"Check that it runs, that other hosts know it by this address (advertise, for a node), and that the port is open to them.")}
	}
	release := checkup.Releases.Pass(subject)
	if seen.GetRelease() != version.Release() {
		release = checkup.Releases.Warn(subject, fmt.Sprintf("it runs %s, and the leader %s",
			seen.GetRelease(), version.Release()), "Finish the upgrade.")
	}
	findings := append(seen.GetFindings(), release, checkup.Reachability.Pass(subject),
		checkup.Clock(subject, checkup.Skew(asked, seen.GetClock().AsTime(), time.Now())))
	if id.Role == identity.ResourceManager {
		findings = append(findings, judgeSettings(subject, seen.GetSharedSettings(), s.sharedSettings())...)
	}
	return findings
}

// inspection asks the service id what it sees, of the named probe too if there is one.
func (s *Server) inspection(ctx context.Context, id identity.Identity, address, probe string) (*heddlev1.Inspection, error) {
	conn, err := rpc.DialNamed(address, s.Credentials, id)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return heddlev1.NewInspectionServiceClient(conn).Inspect(ctx, &heddlev1.InspectRequest{Probe: probe})
}

const signingKeys = "signing keys"

// sharedSettings are those by which a change of leader would change who may do what.
func (s *Server) sharedSettings() map[string]string {
	proxies := map[string][]string{}
	for proxy, users := range s.Users().ProxyUsers {
		proxies[proxy] = slices.Sorted(slices.Values(users))
	}
	return map[string]string{
		"admins":     fmt.Sprint(slices.Sorted(slices.Values(s.Users().Admins))),
		"proxyUsers": strings.TrimPrefix(fmt.Sprint(proxies), "map"),
		signingKeys:  "[" + s.Authority.String() + "]",
	}
}

func judgeSettings(subject string, its, leaders map[string]string) []*heddlev1.Finding {
	findings := []*heddlev1.Finding{checkup.Configuration.Pass(subject)}
	for _, name := range slices.Sorted(maps.Keys(leaders)) {
		fix := "Give every ResourceManager the same, and reload them."
		if name == signingKeys {
			fix = "Copy the authority.pem that was changed last to every ResourceManager."
		}
		// One of an earlier release may not tell of them all.
		if value, told := its[name]; told && value != leaders[name] {
			findings = append(findings,
				checkup.Configuration.Warn(subject, fmt.Sprintf("its %s are %s, and the leader's %s", name, value, leaders[name]), fix))
		}
	}
	return findings
}

func judgeNode(subject string, node *heddlev1.Node) *heddlev1.Finding {
	switch node.GetState() {
	case heddlev1.NodeState_NODE_STATE_LOST:
		return checkup.Health.Warn(subject, "it is lost: "+node.GetProblem(), "Start its NodeManager, unless the host has been retired.")
	case heddlev1.NodeState_NODE_STATE_UNHEALTHY:
		return checkup.Health.Fail(subject, node.GetProblem(), "It takes containers again by itself once that is put right.")
	default:
		return checkup.Health.Pass(subject)
	}
}

func judgeMembers(cluster *heddlev1.Cluster, nodes []*heddlev1.Node) []*heddlev1.Finding {
	const subject = "the cluster"
	findings := []*heddlev1.Finding{checkup.Members.Pass(subject)}
	warn := func(check checkup.Check, problem, fix string) {
		findings = append(findings, check.Warn(subject, problem, fix))
	}
	voters, upgradable := 0, true
	for _, member := range cluster.GetResourceManagers() {
		upgradable = upgradable && member.GetNewestFormat() > cluster.GetFormat()
		if problem := member.GetProblem(); problem != "" {
			findings = append(findings, checkup.Members.Fail(subject, member.GetName()+": "+problem,
				"Stop no other ResourceManager until it is well. Read its log, and check the disk under its dataDir."))
		}
		if member.GetJoining() {
			warn(checkup.Members, member.GetName()+" has no vote until it has copied the log", "See that it runs, or remove it.")
			continue
		}
		voters++
	}
	switch {
	case voters < 3:
		warn(checkup.Members, "it stops if one ResourceManager does", "Have three, with heddle cluster add.")
	case voters%2 == 0:
		warn(checkup.Members, fmt.Sprintf("its %d ResourceManagers survive no more losses than %d would", voters, voters-1), "Add or remove one.")
	}
	isRunning := func(node *heddlev1.Node) bool { return node.GetState() == heddlev1.NodeState_NODE_STATE_RUNNING }
	if len(nodes) == 0 {
		warn(checkup.Members, "no node has joined", "Start a NodeManager, or run heddle doctor --nodemanager FILE on its host.")
	} else if !slices.ContainsFunc(nodes, isRunning) {
		findings = append(findings, checkup.Members.Fail(subject, "nothing can start: every node is draining, drained, unhealthy or lost",
			"See heddle node list. Start or repair a NodeManager, or run heddle node return."))
	}
	if upgradable {
		warn(checkup.Releases, "every ResourceManager has been upgraded, but the log keeps its old format",
			"Run heddle cluster upgrade, once you will not go back.")
	}
	return findings
}

// judgeFronts notices a front that is on at only some services. It is no fault to keep one to some of the nodes.
func judgeFronts(cluster *heddlev1.Cluster, nodes []*heddlev1.Node) (findings []*heddlev1.Finding) {
	on, onNodes := map[string]bool{}, map[string]bool{}
	for _, node := range nodes {
		for front := range node.GetRef().GetFronts() {
			on[front], onNodes[front] = true, true
		}
	}
	for _, member := range cluster.GetResourceManagers() {
		for front := range member.GetFronts() {
			on[front] = true
		}
	}
	for _, front := range slices.Sorted(maps.Keys(on)) {
		if !onNodes[front] {
			findings = append(findings, checkup.Configuration.Warn("the cluster", "no node has the "+front+" front, so its applications would wait",
				"Set "+front+".listen on the nodes that are to run them."))
		}
		for _, member := range cluster.GetResourceManagers() {
			if member.GetReachable() && member.GetFronts()[front] == "" {
				findings = append(findings, checkup.Configuration.Warn("resourcemanager "+member.GetName(),
					"its "+front+" front is off, though other services have it on", "Set "+front+".listen on every ResourceManager."))
			}
		}
	}
	return findings
}
