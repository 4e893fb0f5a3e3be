// Package localcluster assembles clusters on one machine from the real
// services: the embedded one, inside its only user's process, and the one of
// "heddle dev", with a process for each service.
package localcluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
)

const (
	soleNode = "local"
	nodeDir  = "node"
	storeDir = "store"

	startTimeout = time.Minute
)

// Embedded is a ResourceManager and a NodeManager that run in this process,
// whose main function must have called [nodemanager.Init].
type Embedded struct {
	workspace *Workspace
	client    *api.Client
	address   string
	log       *os.File
	stops     []func() // One for each service. It returns when that has ended.
	// durable is set while what the services store must outlast a power failure. Before
	// the application is submitted, and once the cluster stops, there is nothing to resume.
	durable atomic.Bool

	broken context.Context
	fail   context.CancelCauseFunc
}

// EmbeddedOptions shape an embedded cluster.
type EmbeddedOptions struct {
	// A size of zero stands for the machine's.
	NodeMemory units.Bytes
	NodeCPUs   units.CPUs
	// FindGPUs has the node offer some. Asking the driver for them can take seconds.
	FindGPUs bool
	// SkipSync is for an application that need not be resumed after a power failure.
	SkipSync bool
}

// StartEmbedded starts a cluster in workspace, and returns once its node has joined.
func StartEmbedded(ctx context.Context, workspace *Workspace, options EmbeddedOptions) (*Embedded, error) {
	e := &Embedded{workspace: workspace}
	e.broken, e.fail = context.WithCancelCause(context.Background())
	e.durable.Store(!options.SkipSync && len(workspace.Note()) > 0) // A run that crashed has its application already.
	err := e.start(options)
	if err == nil {
		ctx, cancel := e.Bind(ctx)
		defer cancel()
		err = awaitNodes(ctx, e.client, 1, time.Millisecond)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the embedded cluster: %w", err), e.Stop())
	}
	e.durable.Store(!options.SkipSync)
	return e, nil
}

func (e *Embedded) start(options EmbeddedOptions) error {
	w := e.workspace
	// What a crashed run announced has gone.
	if err := os.RemoveAll(w.path(announcementFile)); err != nil {
		return err
	}
	authority, err := openAuthority(w.dir)
	if err != nil {
		return err
	}
	if err := errors.Join(
		issue(authority, identity.ResourceManager, "rm-1", w.path("rm.pem")),
		issue(authority, identity.Node, soleNode, w.path("node.pem")),
		issue(authority, identity.User, userName(), w.path("user.pem")),
		os.MkdirAll(w.path(storeDir, storelayout.Files), 0o700),
	); err != nil {
		return err
	}
	if e.log, err = os.OpenFile(w.path("cluster.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err != nil {
		return err
	}
	logger := slog.New(slog.NewTextHandler(e.log, nil))
	skipSync := func() bool { return !e.durable.Load() }

	rmListener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return err
	}
	e.serve("ResourceManager", func(ctx context.Context) error {
		return resourcemanager.Run(ctx, resourcemanager.Config{
			Credentials: w.path("rm.pem"), Authority: w.path(authorityFile),
			DataDir: w.path("rm"), Store: w.path(storeDir),
			Admins: []string{userName()}, SkipSync: skipSync,
			Listener: rmListener, Logger: logger.With("service", "resourcemanager"),
		})
	})

	e.address = rmListener.Addr().String()
	node := w.nodeConfig(e.address)
	node.Memory, node.CPUs, node.Logger = options.NodeMemory, options.NodeCPUs, logger.With("service", "nodemanager")
	node.SkipSync = skipSync
	if !options.FindGPUs {
		node.GPUs = []string{}
	}
	if node.Listener, err = net.Listen("tcp", loopback+":0"); err != nil {
		return err
	}
	e.serve("NodeManager", func(ctx context.Context) error { return nodemanager.Run(ctx, node) })

	e.client, err = api.Dial(api.ClientConfig{ResourceManagers: node.ResourceManagers, Credentials: w.path("user.pem")})
	return err
}

func (w *Workspace) nodeConfig(resourceManager string) nodemanager.Config {
	return nodemanager.Config{
		ResourceManagers: []string{resourceManager},
		Credentials:      w.path("node.pem"),
		Store:            w.path(storeDir),
		StateDir:         w.path(nodeDir),
		Advertise:        loopback,
		Embedded:         true,
		ShareCloudRole:   true,
	}
}

func (e *Embedded) serve(name string, run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			e.fail(fmt.Errorf("the embedded %s failed: %w", name, err))
		}
	})
	e.stops = append(e.stops, func() { cancel(); running.Wait() })
}

// Client is the user's connection to the cluster. Stop closes it.
func (e *Embedded) Client() *api.Client { return e.client }

// Label gives the node a label.
func (e *Embedded) Label(ctx context.Context, label string) error {
	_, err := e.client.UpdateNode(ctx, &heddlev1.UpdateNodeRequest{Name: soleNode, Labels: &heddlev1.NodeLabels{Names: []string{label}}})
	return err
}

// Bind returns a context that also ends, with the cause, if a service fails.
func (e *Embedded) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	release := context.AfterFunc(e.broken, func() { cancel(context.Cause(e.broken)) })
	return ctx, func() { release(); cancel(nil) }
}

// Link puts a large local file in the cluster store without reading it. Any
// digest will do that changes whenever the file does.
func (e *Embedded) Link(path, digest string) error {
	stored := e.workspace.path(storeDir, storelayout.Files, storelayout.FileName(userName(), digest))
	// A hard link keeps the content even if the file is replaced in mid-job.
	err := os.Link(path, stored)
	if err != nil {
		err = os.Symlink(path, stored)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// Stop ends the containers and the services. The workspace stays as it is.
func (e *Embedded) Stop() error {
	e.durable.Store(false)
	var errs []error
	if e.client != nil {
		errs = append(errs, e.client.Close())
	}
	for _, stop := range slices.Backward(e.stops) {
		stop()
	}
	if e.log != nil {
		errs = append(errs, e.log.Close())
	}
	e.fail(errors.New("the embedded cluster has stopped"))
	return errors.Join(errs...)
}

// awaitNodes waits until so many nodes have joined, healthy or not: an unhealthy
// one is for the waiting job to name.
func awaitNodes(ctx context.Context, client *api.Client, want int, pause time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("it was not ready in %v", startTimeout))
	defer cancel()
	for ; ; time.Sleep(pause) {
		nodes, err := client.Nodes(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
		joined := 0
		for _, node := range nodes {
			if node.GetState() != heddlev1.NodeState_NODE_STATE_LOST {
				joined++
			}
		}
		if joined >= want {
			return nil
		}
	}
}

// Init comes first in the main of a program that may start an embedded cluster,
// whose NodeManager runs that same program as each container's shim.
func Init() { nodemanager.Init() }
