// Package resourcemanager decides who may use which memory, CPU and GPUs in a
// cluster. One, three or five ResourceManagers keep that state with Raft.
package resourcemanager

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/internal/base/version"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/cluster/service"
	"github.com/heddle/heddle/resourcemanager/internal/consensus"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/policy"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/rest"
	"github.com/heddle/heddle/resourcemanager/internal/server"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

// settledBacklog is how many applications may wait to have their records
// removed. Any more are left to the next sweep.
const settledBacklog = 1024

// Run serves until ctx ends, and then returns nil, having handed over if it led.
func Run(ctx context.Context, config Config) error {
	ports := &ports{shared: config.Listener, httpAddress: config.HTTP.Listen, yarnAddress: config.YARN.Listen}
	defer ports.close()
	rules := policy.New(config.users())
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go followReloads(ctx, config.Reloads, rules)
	for {
		err := runOnce(ctx, config, ports, rules)
		if !errors.Is(err, consensus.ErrStartAgain) {
			return err
		}
		if ctx.Err() != nil {
			return nil
		}
	}
}

func followReloads(ctx context.Context, reloads <-chan Config, rules *policy.Policy) {
	for {
		select {
		case config, open := <-reloads:
			if !open {
				return
			}
			rules.SetUsers(config.users())
		case <-ctx.Done():
			return
		}
	}
}

// runOnce reads the dataDir, and serves for as long as that stays usable.
func runOnce(ctx context.Context, config Config, ports *ports, rules *policy.Policy) error {
	p := &process{config: config.withDefaults(), settled: make(chan string, settledBacklog)}
	p.Policy = rules
	defer p.close()
	if err := p.open(); err != nil {
		return err
	}
	if err := p.listen(ports); err != nil {
		return err
	}
	registry := service.NewRegistry()
	counters := server.NewCounters(registry)
	p.Replica = replica.New(p.leaderConfig(counters))
	p.Replica.Flushed = counters.Passed
	p.Replica.Revoked = p.Credentials.SetRevocations

	// The replica outlives Raft, which applies entries until it has stopped.
	serving, stopServing := context.WithCancel(ctx)
	defer stopServing()
	replicating, stopReplica := context.WithCancel(context.WithoutCancel(ctx))
	var replicated sync.WaitGroup
	var replicaErr error
	replicated.Go(func() {
		defer stopServing()
		replicaErr = p.Replica.Run(replicating)
	})

	var err error
	if p.Raft, err = consensus.Start(ctx, p.raftConfig(ports.forRaft()), p.Replica); err == nil {
		registry.MustRegister(p.Gauges())
		endpoint := service.Endpoint{Config: p.config.HTTP, Credentials: p.Credentials, Metrics: registry, Ready: p.Ready, Log: p.Log}
		err = p.serve(serving, ports.forGRPC(), endpoint, registry)
		err = errors.Join(err, p.Raft.Close())
	}
	stopReplica()
	replicated.Wait()
	if replicaErr != nil {
		return replicaErr // Any other is its consequence.
	}
	if errors.Is(err, consensus.ErrStartAgain) {
		p.Log.Info("starting again", "reason", err)
	}
	return err
}

func (p *process) serve(ctx context.Context, listener net.Listener, endpoint service.Endpoint, metrics prometheus.Registerer) error {
	p.Log.Info("serving", "name", p.Credentials.Name, "address", listener.Addr().String())
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	grpcServer := p.GRPC(ctx)
	group.Go(func() error { return rpc.Serve(grpcServer, listener) })
	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() {
		p.Replica.RunLeader(ctx, p.Raft)
		p.Raft.HandOver()
		grpcServer.Stop()
	})
	background.Go(func() { p.Renewer.Run(ctx, p.Replica) })
	background.Go(func() { p.KeepStore(ctx, p.settled) })
	background.Go(func() { p.FollowAuthority(ctx) })
	background.Go(func() {
		select {
		case <-p.Raft.Stopped():
			stop()
		case <-ctx.Done():
		}
	})
	if p.httpListener != nil {
		group.Go(func() error { return p.serveHTTP(ctx, endpoint) })
	}
	if p.yarnListener != nil {
		group.Go(func() error { return p.serveYARN(ctx, metrics) })
	}
	return group.Wait()
}

func (p *process) leaderConfig(counters *server.Counters) leader.Config {
	c := p.config
	return leader.Config{
		NodeTimeout: c.NodeTimeout, MasterTimeout: c.MasterTimeout, LocalityWait: c.LocalityWait,
		MaxAttempts: c.MaxAttempts, MaxApplications: c.MaxApplications, KeepEnded: c.KeepEnded, KeepEndedFor: c.KeepEndedFor,
		MaxApplicationsPerUser: c.MaxApplicationsPerUser, KeepsHistory: true, TokenKey: p.Authority.TokenKey, Log: p.Log,
		Observe: func(event state.Event) {
			counters.Count(event)
			switch e := event.(type) {
			case state.Submitted:
				p.Renewer.Add(e.App.ID, e.App.Spec.GetMaster())
			case state.Settled:
				p.Renewer.Release(e.App.ID, e.Launch)
				select {
				case p.settled <- e.App.ID:
				default:
				}
			}
		},
	}
}

func (p *process) raftConfig(listener net.Listener) consensus.Config {
	addresses := map[string]string{}
	for _, member := range p.members {
		addresses[member.Name] = member.Address
	}
	return consensus.Config{
		Credentials: p.Credentials, Addresses: addresses, Join: p.config.Join, Listener: listener, Record: p.record,
		Build: consensus.Build{
			Release: version.Release(), Protocols: version.Protocols(), Format: state.Format, HTTPURL: p.members[p.self].HTTPURL,
			Fronts: p.fronts,
		},
		Dir: p.config.DataDir, ElectionTimeout: p.config.ElectionTimeout, SnapshotAfter: p.config.snapshotAfter, Log: p.Log,
		SkipSync: p.config.SkipSync,
	}
}

// serveHTTP adds the web pages and the REST API to what every service has.
func (p *process) serveHTTP(ctx context.Context, endpoint service.Endpoint) error {
	toLeader := gateway.New(p.Authority, p.Credentials, p.Members)
	defer toLeader.Close()

	ctx, cancel := context.WithCancel(ctx)
	var sampling sync.WaitGroup
	defer sampling.Wait()
	defer cancel()

	routes := http.NewServeMux()
	if p.config.Pages != nil {
		sample := p.config.Pages(routes, toLeader, p.Credentials.Name, p.Members)
		sampling.Go(func() { sample(ctx) })
	}
	rest.Register(routes, toLeader)
	endpoint.Others = http.NewCrossOriginProtection().Handler(routes)
	endpoint.ForBrowsers = p.BrowserCertificate
	// Raft does not store how much is committed, so it has that from a leader.
	endpoint.KnowsRevocations = func() bool { return p.Raft.Status().Committed > 0 }
	return endpoint.Serve(ctx, p.httpListener)
}
