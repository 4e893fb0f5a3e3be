package nodemanager

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/service"
	"github.com/heddle/heddle/internal/storage"
)

// Config is a NodeManager's configuration. ResourceManagers, Credentials, Store
// and StateDir are required; elsewhere a zero value selects the default.
type Config struct {
	// ResourceManagers are their hosts and ports.
	ResourceManagers []string `yaml:"resourceManagers"`
	// Credentials is the node's PEM file, which also gives the node its name.
	Credentials string `yaml:"credentials"`
	// Store is the cluster store, the same one that the ResourceManagers use.
	Store string `yaml:"store"`
	// StateDir holds what the node must remember across a restart.
	StateDir string `yaml:"stateDir"`
	// WorkDirs hold containers, served files and the cache: one for each disk.
	// The default is StateDir.
	WorkDirs []string `yaml:"workDirs,omitempty"`

	// Listen is a host and port, by default ":7710".
	Listen string `yaml:"listen,omitempty"`
	// Advertise is the host, with or without a port, at which others reach the
	// node. The default is Listen's host, or else the machine's name.
	Advertise string `yaml:"advertise,omitempty"`

	// Memory is what containers may be granted, by default 80% of the machine's.
	Memory Bytes `yaml:"memory,omitempty"`
	// CPUs is what containers may be granted, by default all.
	CPUs CPUs `yaml:"cpus,omitempty"`
	// GPUs are the devices that containers may be granted, by number or UUID. Nil
	// stands for all that the machine has, and an empty list for none.
	GPUs []string `yaml:"gpus,omitzero"`
	// Reserve is left to other daemons, out of the machine's memory and CPUs. It
	// takes the place of those two defaults.
	Reserve ReserveConfig `yaml:"reserve,omitempty"`
	// Rack is the node's rack. TopologyScript is a Hadoop topology script to ask instead.
	Rack           string `yaml:"rack,omitempty"`
	TopologyScript string `yaml:"topologyScript,omitempty"`

	// Environment adds to the containers' base environment, or overrides it.
	Environment map[string]string `yaml:"environment,omitempty"`
	// ShareCloudRole passes the variables that lead to the AWS role of the
	// NodeManager's pod on to the containers of a job that asks for it.
	ShareCloudRole bool `yaml:"shareCloudRole,omitempty"`
	// LogLimit is how much of the end of a container's stdout is kept, and as
	// much of its stderr. The default is 10MiB.
	LogLimit Bytes `yaml:"logLimit,omitempty"`
	// CacheLimit bounds the caches of shipped files and of YARN's resources together. The default is 10GiB.
	CacheLimit Bytes `yaml:"cacheLimit,omitempty"`
	// ScratchLimit bounds one application's files in WorkDirs. The default is 90%
	// of the most room they have had, or on an embedded node no limit.
	ScratchLimit Bytes `yaml:"scratchLimit,omitempty"`
	// StopGrace is a revoked container's time from SIGTERM to SIGKILL, by default 1s.
	StopGrace time.Duration `yaml:"stopGrace,omitempty"`

	// Isolation is "cgroup", "watch" (of resident memory alone) or "auto", which
	// is cgroup if systemd has delegated one. The default is cgroup if
	// Cgroup.Path is set, and else auto, or watch on an embedded node.
	Isolation string `yaml:"isolation,omitempty"`

	Users  UsersConfig  `yaml:"users,omitempty"`
	Cgroup CgroupConfig `yaml:"cgroup,omitempty"`
	YARN   YARNConfig   `yaml:"yarn,omitempty"`
	Health HealthConfig `yaml:"health,omitempty"`
	HTTP   HTTPConfig   `yaml:"http,omitempty"`
	Log    LogConfig    `yaml:"log,omitempty"`

	// Embedded is for a node that lives inside its only user's process. Its
	// containers end when Run returns or the process dies, and large files in a
	// local Store are used where they lie, unverified.
	Embedded bool `yaml:"-"`
	// SkipSync, if set, says when records and logs in a local Store need not outlast a power failure.
	SkipSync func() bool `yaml:"-"`
	// Listener, if set, is used instead of Listen. Run closes it.
	Listener net.Listener `yaml:"-"`
	// OpenYARN must be Open of package yarn if YARN.Listen is set.
	OpenYARN func(Config) (*Front, error) `yaml:"-"`
	// Logger, if set, is used instead of Log.
	Logger *slog.Logger `yaml:"-"`
}

// ReserveConfig is the part of a machine that no container is granted.
type ReserveConfig struct {
	Memory Bytes `yaml:"memory,omitempty"`
	CPUs   CPUs  `yaml:"cpus,omitempty"`
}

// CgroupConfig applies under cgroup isolation.
type CgroupConfig struct {
	// Path is a cgroup v2 group that is delegated to the NodeManager, by default its own.
	Path string `yaml:"path,omitempty"`
	// CapCPU holds a container to its CPUs even when others are idle.
	CapCPU bool `yaml:"capCPU,omitempty"`
	// MaxProcesses bounds a container's processes and threads, by default at 4096.
	MaxProcesses int `yaml:"maxProcesses,omitempty"`
}

// HealthConfig says when a node stops taking containers.
type HealthConfig struct {
	// MinFree is the space below which a work directory is set aside, by default 256MiB.
	MinFree Bytes `yaml:"minFree,omitempty"`
	// DiskInterval is the time between checks of the directories, by default 2s.
	DiskInterval time.Duration `yaml:"diskInterval,omitempty"`
	// Script is a program that prints a line starting with ERROR if the node is unwell.
	Script string `yaml:"script,omitempty"`
	// ScriptInterval is the time between its runs, by default 1m.
	ScriptInterval time.Duration `yaml:"scriptInterval,omitempty"`
	// ScriptTimeout is how long it may run, by default 1m.
	ScriptTimeout time.Duration `yaml:"scriptTimeout,omitempty"`
}

type (
	// Bytes is a size.
	Bytes = units.Bytes
	// HTTPConfig says whether and how the service serves HTTP.
	HTTPConfig = service.HTTPConfig
	// LogConfig says what the service logs, and in which format.
	LogConfig = service.LogConfig
	// CPUs is a number of CPUs, in thousandths.
	CPUs = units.CPUs
)

// LoadConfig reads and checks a YAML file. Relative paths in it start from its folder.
func LoadConfig(path string) (Config, error) {
	var config Config
	if err := configfile.Load(path, &config); err != nil {
		return Config{}, err
	}
	if err := config.check(); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	paths := []*string{
		&config.Credentials, &config.StateDir, &config.TopologyScript, &config.Health.Script, &config.HTTP.Certificate,
		&config.YARN.JavaHome, &config.YARN.HadoopHome, &config.YARN.HadoopConfDir,
	}
	if !storage.HasScheme(config.Store) {
		paths = append(paths, &config.Store)
	}
	for i := range config.WorkDirs {
		paths = append(paths, &config.WorkDirs[i])
	}
	if err := configfile.ResolveAll(path, paths...); err != nil {
		return Config{}, err
	}
	return config, nil
}

const minLogLimit = 4 * units.KiB

// check names everything that is wrong with the configuration by itself.
func (c Config) check() error {
	var problems configfile.Problems
	require := problems.Require
	require(len(c.ResourceManagers) > 0, "resourceManagers is missing: list the host and port of each")
	for _, address := range c.ResourceManagers {
		_, port, err := net.SplitHostPort(address)
		require(err == nil && port != "", "resourceManagers has %q, which is not a host and port", address)
	}
	require(c.Credentials != "", "credentials is missing: name the node's PEM file")
	require(c.StateDir != "", "stateDir is missing: name a folder on a local disk")
	_, err := storage.Parse(c.Store)
	require(c.Store != "", "store is missing: name the ResourceManagers' store")
	require(c.Store == "" || err == nil, "store: %w", err)
	for _, dir := range append([]string{c.StateDir}, c.WorkDirs...) {
		require(!storage.HasScheme(dir), "stateDir and workDirs take plain local paths, not %q", dir)
	}
	require(!slices.Contains(c.WorkDirs, ""), "workDirs has an empty entry")
	_, _, err = net.SplitHostPort(c.Listen)
	require(c.Listen == "" || err == nil, "listen is %q, which is not a host and port", c.Listen)
	host, _ := splitAdvertise(c.Advertise)
	require(c.Advertise == "" || !isWildcard(host) && !strings.ContainsAny(c.Advertise, "/ "),
		"advertise is %q, which is not a host that others can reach", c.Advertise)
	require(c.Memory == 0 || c.Reserve.Memory == 0, "memory and reserve.memory are both set: keep one")
	require(c.CPUs == 0 || c.Reserve.CPUs == 0, "cpus and reserve.cpus are both set: keep one")
	require(c.Reserve.Memory >= 0 && c.Reserve.CPUs >= 0, "what is under reserve cannot be negative")
	require(len(c.GPUs) <= int(units.MaxGPUs), "gpus lists %d devices, but the limit is %s", len(c.GPUs), units.MaxGPUs)
	for i, name := range c.GPUs {
		require(name != "" && !strings.ContainsAny(name, ", \t\n\x00"), `gpus has %q, which is not one device: write gpus: ["0", "1"]`, name)
		require(slices.Index(c.GPUs, name) == i, "gpus has %q twice", name)
	}
	require(c.Rack == "" || c.TopologyScript == "", "rack and topologyScript are both set: keep one")
	require(c.LogLimit == 0 || c.LogLimit >= minLogLimit, "logLimit is %s, but must be at least %s", c.LogLimit, minLogLimit)
	require(min(c.Memory, c.CacheLimit, c.ScratchLimit, c.Health.MinFree) >= 0 && c.CPUs >= 0 && c.Cgroup.MaxProcesses >= 0,
		"memory, cpus, cacheLimit, scratchLimit, cgroup.maxProcesses and health.minFree cannot be negative")
	require(slices.Contains([]string{"", isolationAuto, isolationCgroup, isolationWatch}, c.Isolation),
		"isolation is %q, but must be auto, cgroup or watch", c.Isolation)
	require(c.Isolation != isolationWatch || c.Cgroup == CgroupConfig{}, "isolation is watch, so the settings under cgroup would do nothing")
	require(c.Cgroup.Path == "" || filepath.IsAbs(c.Cgroup.Path),
		"cgroup.path is %q, but must be a whole path, as in /sys/fs/cgroup/heddle", c.Cgroup.Path)
	require(min(c.StopGrace, c.Health.DiskInterval, c.Health.ScriptInterval, c.Health.ScriptTimeout) >= 0,
		"stopGrace and the times under health cannot be negative")
	for _, name := range slices.Sorted(maps.Keys(c.Environment)) {
		require(name != "" && !strings.ContainsAny(name, "=\x00") && !strings.Contains(c.Environment[name], "\x00"),
			"environment has %q, which cannot be a variable", name)
	}
	return errors.Join(append(problems, c.Users.check(), c.YARN.check())...)
}

// complete checks the configuration, fills in the defaults that need no look at
// the machine, and makes the folders absolute, since containers work elsewhere.
func (c Config) complete() (Config, error) {
	if err := c.check(); err != nil {
		return Config{}, err
	}
	c.Listen = cmp.Or(c.Listen, ":7710")
	c.LogLimit = cmp.Or(c.LogLimit, 10*units.MiB)
	c.CacheLimit = cmp.Or(c.CacheLimit, 10*units.GiB)
	c.StopGrace = cmp.Or(c.StopGrace, time.Second)
	switch {
	case c.Isolation != "":
	case c.Cgroup.Path != "":
		c.Isolation = isolationCgroup
	case c.Embedded:
		c.Isolation = isolationWatch
	default:
		c.Isolation = isolationAuto
	}
	if c.Isolation != isolationWatch {
		c.Cgroup.MaxProcesses = cmp.Or(c.Cgroup.MaxProcesses, 4096)
	}
	c.Health.MinFree = cmp.Or(c.Health.MinFree, 256*units.MiB)
	c.Health.DiskInterval = cmp.Or(c.Health.DiskInterval, 2*time.Second)
	c.Health.ScriptInterval = cmp.Or(c.Health.ScriptInterval, time.Minute)
	c.Health.ScriptTimeout = cmp.Or(c.Health.ScriptTimeout, time.Minute)

	var err error
	if c.StateDir, err = filepath.Abs(c.StateDir); err != nil {
		return Config{}, fmt.Errorf("stateDir: %w", err)
	}
	var workDirs []string
	for _, dir := range c.WorkDirs {
		if dir, err = filepath.Abs(dir); err != nil {
			return Config{}, fmt.Errorf("workDirs: %w", err)
		}
		if slices.Contains(workDirs, dir) {
			return Config{}, fmt.Errorf("workDirs has %s twice", dir)
		}
		workDirs = append(workDirs, dir)
	}
	c.WorkDirs = workDirs
	if len(workDirs) == 0 {
		c.WorkDirs = []string{c.StateDir}
	}
	return c, nil
}

// splitAdvertise reads a host that may have a port.
func splitAdvertise(text string) (host, port string) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return strings.Trim(text, "[]"), ""
	}
	return host, port
}

func isWildcard(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
