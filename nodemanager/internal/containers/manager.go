// Package containers carries out the ResourceManager's orders on one node: it
// starts, adopts and stops containers, and clears up after applications.
package containers

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/nodemanager/internal/account"
	"github.com/heddle/heddle/nodemanager/internal/cache"
	"github.com/heddle/heddle/nodemanager/internal/cgroup"
	"github.com/heddle/heddle/nodemanager/internal/gpu"
	"github.com/heddle/heddle/nodemanager/internal/health"
	"github.com/heddle/heddle/nodemanager/internal/process"
	"github.com/heddle/heddle/nodemanager/internal/shim"
	"github.com/heddle/heddle/nodemanager/internal/state"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

// Config is what a Manager works with.
type Config struct {
	Node             state.Node
	ResourceManagers func() []string
	ListenHost       string
	State            *state.Dir
	WorkDirs         []workdir.Dir
	Health           *health.Monitor
	Cache            *cache.Cache
	UserCaches       *cache.UserCaches
	Shims            *shim.Starter
	Accounts         *account.Directory
	Store            storage.Store
	// Logs is the store's directory of logs.
	Logs storage.Path
	// Environment is the node's own additions to the base environment.
	Environment map[string]string
	// Fronts has, for each front that is on, the variables that it adds.
	Fronts map[string]map[string]string
	// ShareCloudRole lets a launch ask for the variables that lead to the node's AWS role.
	ShareCloudRole bool
	LogLimit       int64
	StopGrace      time.Duration
	// Cgroup holds a group for each container. It may be empty.
	Cgroup       cgroup.Group
	CapCPU       bool
	MaxProcesses int
	GPUs         gpu.Set
	// ScratchLimit is each application's. Zero stands for most of the disks.
	ScratchLimit int64
	// ScratchInterval is the time between checks of it. With zero there are none.
	ScratchInterval time.Duration
	// StopWithParent makes containers end with the Manager, or with its process.
	StopWithParent bool
	Log            *slog.Logger
}

// A Manager is safe for concurrent use. It does no I/O under its lock, so a slow
// disk cannot silence the node.
type Manager struct {
	config  Config
	metrics *metrics
	life    context.Context
	end     context.CancelFunc
	working sync.WaitGroup
	news    chan struct{}
	// hasTokenKeys is closed when tokenKeys are first set.
	hasTokenKeys signal

	mu           sync.Mutex
	node         state.Node
	term         uint64
	tokenKeys    [][]byte
	heard        time.Time     // When the leader last spoke.
	assigned     chan struct{} // Closed and replaced when grants come.
	reconciled   signal        // What the last welcome disowned is gone.
	containers   map[uint64]*container
	applications map[string]*application
	retiring     map[string]signal
	gpus         *resource.Devices
	// unsent are the exits to put on the current stream. The next stream's
	// welcome shows which of them the leader has committed.
	unsent []*heddlev1.Exit
	closed bool
}

// A signal is closed when something is over.
type signal = chan struct{}

type application struct {
	id         string
	containers []*container
	live       int  // How many of the containers have no exit yet.
	ended      bool // Its files may go once none is live.
	// predecessor is the removal of files that it had here before, if any.
	predecessor signal
	// served is the size of its served files. While that is over the limit,
	// barred is what its new containers get.
	served int64
	barred *shim.Order
	// endedAttempt is the latest of its attempts that is known to be over.
	endedAttempt uint32
	// fileKey came with the container fileKeyFrom.
	fileKey     []byte
	fileKeyFrom uint64
}

type container struct {
	id          uint64
	application *application
	resources   *heddlev1.Resources
	orders      chan shim.Order
	recorded    signal // That its token is spent is on disk, or never will be.
	ended       signal // It has an exit.
	cleanedUp   signal // Nothing more is written for it.

	// The Manager's lock guards these.
	grant     *heddlev1.Container // Nil while the leader does not count it as this node's.
	master    bool
	started   bool
	stopping  *shim.Order
	interrupt context.CancelFunc // Ends the preparations for its start.
	exit      *heddlev1.Exit
	// gpusUnknown means that it was adopted, and may hold any of the devices.
	gpusUnknown bool
	// ofFront means that this Manager started it, with a launch that names a front.
	ofFront bool

	// record belongs to the goroutine that runs the container, until cleanedUp.
	record state.Container
}

// New takes over the containers that an earlier Manager left.
func New(config Config) (*Manager, error) {
	records, err := config.State.LoadContainers()
	if err != nil {
		return nil, err
	}
	m := &Manager{
		config: config, node: config.Node, metrics: newMetrics(), gpus: resource.NewDevices(config.GPUs.Names),
		news: make(chan struct{}, 1), assigned: make(chan struct{}), reconciled: make(signal), hasTokenKeys: make(signal),
		containers: map[uint64]*container{}, applications: map[string]*application{}, retiring: map[string]signal{},
	}
	close(m.reconciled)
	m.life, m.end = context.WithCancel(context.Background())
	// Nothing else has the Manager yet, and the lock holds back what is adopted.
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, dir := range config.Health.Reachable() {
		for _, id := range dir.Applications() {
			m.application(id)
		}
	}
	var adoptions []func()
	for _, record := range records {
		adoptions = append(adoptions, m.adopt(record))
	}
	// With StopWithParent, containers have ended with the earlier Manager.
	if !config.StopWithParent && m.killOrphans(func(id uint64) bool { return m.containers[id] == nil }) {
		config.Log.Warn("killed containers of which stateDir has no record")
	}
	config.Cache.Sweep(config.Health.Reachable())
	for _, adoption := range adoptions {
		m.working.Go(adoption)
	}
	if config.ScratchInterval > 0 {
		m.working.Go(m.limitScratch)
	}
	return m, nil
}

// Close ends the Manager's work. Containers run on, unless StopWithParent is set.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	var stopped []signal
	if m.config.StopWithParent {
		for _, c := range m.containers {
			m.stop(c, shim.Order{Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Reason: "stopped as its node shut down"})
			stopped = append(stopped, c.cleanedUp)
		}
	}
	m.mu.Unlock()
	m.await(stopped...)
	m.end()
	m.working.Wait()
}

// await reports whether all the signals came before the Manager's end.
func (m *Manager) await(signals ...signal) bool { return await(m.life, signals...) == nil }

func await(ctx context.Context, signals ...signal) error {
	for _, s := range signals {
		if s == nil {
			continue
		}
		select {
		case <-s:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// application returns the one with this id, adding it if need be.
func (m *Manager) application(id string) *application {
	if m.applications[id] == nil {
		m.applications[id] = &application{id: id, predecessor: m.retiring[id]}
	}
	return m.applications[id]
}

func (m *Manager) add(id uint64, applicationID string, resources *heddlev1.Resources) *container {
	c := &container{
		id: id, application: m.application(applicationID), resources: resources, interrupt: func() {},
		orders: make(chan shim.Order, 2), recorded: make(signal), ended: make(signal), cleanedUp: make(signal),
	}
	m.containers[id] = c
	c.application.containers = append(c.application.containers, c)
	c.application.live++
	return c
}

// Exit returns how one of an application's containers ended, or nil.
func (m *Manager) Exit(application string, id uint64) *heddlev1.Exit {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c := m.containers[id]; c != nil && c.application.id == application {
		return c.exit
	}
	return nil
}

// Hosts reports whether the node has an application that has not ended.
func (m *Manager) Hosts(application string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	app := m.applications[application]
	return app != nil && !app.ended
}

// Runs is like Hosts, but also holds for an application that has ended until its containers have.
func (m *Manager) Runs(application string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.applications[application] != nil
}

// killOrphans ends the processes of this node's containers that have the chosen
// ids. It needs no record of them: their environment names their work directory.
func (m *Manager) killOrphans(chosen func(id uint64) bool) (killed bool) {
	return process.KillOrphans(func(variable string) bool {
		path, ok := strings.CutPrefix(variable, contextVariable+"=")
		return ok && slices.ContainsFunc(m.config.WorkDirs, func(dir workdir.Dir) bool {
			id, ours := dir.ContainerOf(path)
			return ours && chosen(id)
		})
	})
}
