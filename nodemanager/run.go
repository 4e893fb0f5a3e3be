// Package nodemanager runs containers on one machine for a Heddle cluster.
package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/cluster/service"
	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/nodemanager/internal/account"
	"github.com/heddle/heddle/nodemanager/internal/cache"
	"github.com/heddle/heddle/nodemanager/internal/cgroup"
	"github.com/heddle/heddle/nodemanager/internal/containers"
	"github.com/heddle/heddle/nodemanager/internal/front"
	"github.com/heddle/heddle/nodemanager/internal/gpu"
	"github.com/heddle/heddle/nodemanager/internal/health"
	"github.com/heddle/heddle/nodemanager/internal/served"
	"github.com/heddle/heddle/nodemanager/internal/server"
	"github.com/heddle/heddle/nodemanager/internal/shim"
	"github.com/heddle/heddle/nodemanager/internal/state"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

// userCacheChecks is how many checks of the disks come between two trims of the users' caches.
const userCacheChecks = 5

// Init must be the first call in main, or TestMain, of a program that calls
// [Run]. Each container is watched by another copy of the program, in which Init
// does not return.
func Init() { shim.Init() }

// Run serves until ctx ends, and then returns nil. Unless the node is embedded,
// its containers run on, and the next Run adopts them.
func Run(ctx context.Context, config Config) error {
	if config.Listener != nil {
		defer config.Listener.Close()
	}
	config, err := config.complete()
	if err != nil {
		return err
	}
	n := &node{config: config}
	defer n.close()
	if err := n.open(ctx); err != nil {
		return err
	}
	if err := n.serve(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// StopContainers kills the containers that a stopped NodeManager left running,
// and returns when they have ended. It fails if a NodeManager is using StateDir.
func StopContainers(config Config) error {
	config, err := config.complete()
	if err != nil {
		return err
	}
	dir, err := state.Open(config.StateDir, true)
	if err != nil {
		return err
	}
	defer dir.Close()
	return stopContainers(dir)
}

func stopContainers(dir *state.Dir) error {
	records, err := dir.LoadContainers()
	var stopping sync.WaitGroup
	for _, record := range records {
		if record.Exit == nil {
			orders := make(chan shim.Order, 1)
			orders <- shim.Order{Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Reason: "stopped as its node shut down"}
			stopping.Go(func() { _, _ = shim.Adopt(dir.ContainerDir(record.ID)).Wait(context.Background(), orders) })
		}
	}
	stopping.Wait()
	return err
}

// A node is a NodeManager's parts.
type node struct {
	config       Config
	credentials  *identity.Credentials
	leader       *failover.Leader
	listener     net.Listener
	httpListener net.Listener       // Nil if the endpoint is off.
	cgroup       cgroup.Group       // Empty if memory is watched instead.
	accounts     *account.Directory // Nil if containers run as the NodeManager.
	gpus         gpu.Set
	hello        *heddlev1.NodeHello
	stores       storage.Store
	store        storage.Path
	cache        *cache.Cache
	userCaches   *cache.UserCaches
	front        *Front // Nil if it is off.
	health       *health.Monitor
	containers   *containers.Manager
	closers      []func()
}

func (n *node) onClose(closer func()) { n.closers = append(n.closers, closer) }

func (n *node) close() {
	for _, closer := range slices.Backward(n.closers) {
		closer()
	}
}

func (n *node) open(ctx context.Context) (err error) {
	config := &n.config
	if n.credentials, err = identity.LoadNode(config.Credentials, config.StateDir); err != nil {
		return err
	}
	if config.Logger == nil {
		if config.Logger, err = config.Log.Logger(os.Stderr); err != nil {
			return err
		}
	}
	config.Logger = config.Logger.With("node", n.credentials.Name)
	if n.store, err = storage.Parse(config.Store); err != nil {
		return err
	}
	if n.accounts, err = n.separateUsers(); err != nil {
		return err
	}
	stores := multistore.New(os.Getenv)
	stores.SkipSync = config.SkipSync
	n.onClose(func() { stores.Close() })
	n.stores = storage.WithFixedRoot(stores, n.store)
	stateDir, err := state.Open(config.StateDir, !config.Embedded)
	if err != nil {
		return err
	}
	n.onClose(func() { stateDir.Close() })
	stored, err := stateDir.LoadNode(n.credentials.Name)
	if errors.Is(err, checksum.ErrDamaged) {
		// The node can only join anew, and meanwhile they would run beside their replacements.
		return errors.Join(err, stopContainers(stateDir))
	}
	if err != nil {
		return err
	}
	if err := n.dial(); err != nil {
		return err
	}
	if err := n.listen(); err != nil {
		return err
	}
	if err := n.openFront(); err != nil {
		return err
	}
	if n.cgroup, err = n.isolate(); err != nil {
		return err
	}
	if n.gpus, err = n.findGPUs(ctx); err != nil {
		return err
	}
	if n.hello, err = n.describe(ctx); err != nil {
		return err
	}
	return n.openContainers(stateDir, stored)
}

func (n *node) listen() (err error) {
	n.listener = n.config.Listener
	if n.listener == nil {
		if n.listener, err = net.Listen("tcp", n.config.Listen); err != nil {
			return err
		}
		n.onClose(func() { n.listener.Close() })
	}
	if n.config.HTTP.Listen != "" {
		if n.httpListener, err = net.Listen("tcp", n.config.HTTP.Listen); err != nil {
			return fmt.Errorf("http: %w", err)
		}
		n.onClose(func() { n.httpListener.Close() })
	}
	return nil
}

func (n *node) openContainers(stateDir *state.Dir, stored state.Node) (err error) {
	config := n.config
	claims := &workdir.Claims{ForAccounts: n.accounts != nil}
	n.onClose(claims.Release)
	shims := shim.NewStarter(config.StateDir)
	n.onClose(shims.Close)
	var workDirs []workdir.Dir
	for _, dir := range config.WorkDirs {
		workDirs = append(workDirs, workdir.In(dir, stored.Name))
	}
	n.cache = cache.New(cache.Config{
		Store: n.stores, Files: n.store.Join(storelayout.Files), Limit: int64(config.CacheLimit), InPlace: config.Embedded, Log: config.Logger,
	})
	n.onClose(n.cache.Close)
	n.userCaches = cache.NewUserCaches(n.cache)
	n.health = health.New(health.Config{
		StateDir: config.StateDir, WorkDirs: workDirs, MinFree: int64(config.Health.MinFree), DiskInterval: config.Health.DiskInterval,
		Script: config.Health.Script, ScriptInterval: config.Health.ScriptInterval, ScriptTimeout: config.Health.ScriptTimeout,
		Claim: claims.Claim, Log: config.Logger,
		Full: func() {
			n.cache.Shed()
			n.userCaches.Shed()
		},
		RepairState: func() error {
			repaired, err := stateDir.Repair()
			if repaired {
				config.Logger.Error("stateDir was emptied: the containers that it recorded are lost", "stateDir", config.StateDir)
			}
			return err
		},
	})
	if err := n.health.Unfit(); err != nil {
		return err
	}
	scratchInterval := config.Health.DiskInterval
	if config.Embedded && config.ScratchLimit == 0 {
		scratchInterval = 0 // Its one application has no neighbours.
	}
	boundHost, _ := splitAdvertise(n.listener.Addr().String())
	fronts := map[string]map[string]string{}
	if n.front != nil {
		fronts[n.front.Name] = n.front.Environment
	}
	n.containers, err = containers.New(containers.Config{
		Node: stored, ResourceManagers: n.leader.Addresses, ListenHost: boundHost, Fronts: fronts,
		State: stateDir, WorkDirs: workDirs, Health: n.health, Cache: n.cache, UserCaches: n.userCaches, Shims: shims, Accounts: n.accounts,
		Store: n.stores, Logs: n.store.Join(storelayout.Logs),
		Environment: config.Environment, ShareCloudRole: config.ShareCloudRole, LogLimit: int64(config.LogLimit), StopGrace: config.StopGrace,
		Cgroup: n.cgroup, CapCPU: config.Cgroup.CapCPU, MaxProcesses: config.Cgroup.MaxProcesses, GPUs: n.gpus,
		ScratchLimit: int64(config.ScratchLimit), ScratchInterval: scratchInterval,
		StopWithParent: config.Embedded, Log: config.Logger,
	})
	if err != nil {
		return err
	}
	n.onClose(n.containers.Close)
	return nil
}

func (n *node) serve(ctx context.Context) error {
	registry := prometheus.NewRegistry()
	if n.httpListener != nil {
		registry = service.NewRegistry()
	}
	metrics := prometheus.WrapRegistererWithPrefix("heddle_node_", registry)
	link := &link{node: n}
	n.register(metrics, link)
	files := served.NewSource(n.containers.Hosts, n.health.Reachable, metrics)
	group, ctx := errgroup.WithContext(ctx)
	rpcServer := server.New(ctx, server.Config{
		Credentials: n.credentials, Containers: n.containers, Files: files,
		Store: n.stores, Records: n.store.Join(storelayout.Records),
		Logs: n.store.Join(storelayout.Logs), Inspector: link.inspector(),
	})
	n.config.Logger.Info("NodeManager started", "address", n.hello.GetAddress(),
		"rack", n.hello.GetRack(), "isolation", n.hello.GetIsolation(), "gpus", n.gpus.Names)

	group.Go(func() error { return link.run(ctx) })
	group.Go(func() error { return rpc.Serve(rpcServer, n.listener) })
	if n.httpListener != nil {
		endpoint := service.Endpoint{
			Config: n.config.HTTP, Credentials: n.credentials, Metrics: registry, Ready: link.ready, Log: n.config.Logger,
		}
		group.Go(func() error { return endpoint.Serve(ctx, n.httpListener) })
	}
	if n.front != nil {
		group.Go(func() error {
			return n.front.Serve(ctx, front.Node{Containers: n.containers, Files: files, Metrics: metrics, Log: n.config.Logger})
		})
	}
	group.Go(func() error {
		n.userCaches.Run(ctx, userCacheChecks*n.config.Health.DiskInterval, n.health.Reachable, n.containers.Alive)
		return nil
	})
	n.health.Run(ctx)
	rpcServer.Stop()
	return group.Wait()
}
