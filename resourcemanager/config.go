package resourcemanager

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/service"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
	"github.com/heddle/heddle/resourcemanager/internal/policy"
)

// Config is a ResourceManager's configuration. A setting left at zero takes its default.
type Config struct {
	// Credentials is the file with this ResourceManager's certificate, which
	// also gives its name.
	Credentials string `yaml:"credentials"`
	// Authority is the file with the cluster's signing key.
	Authority string `yaml:"authority"`
	// DataDir is the local folder for the Raft log and snapshots.
	DataDir string `yaml:"dataDir"`
	// Store is the cluster store, which every service must reach.
	Store string `yaml:"store"`
	// ResourceManagers lists the one, three or five that found the cluster, this
	// one among them. With none listed, this one is alone. Those added or removed
	// later need no change to the list.
	ResourceManagers []Member `yaml:"resourceManagers,omitempty"`
	// Join is for a ResourceManager that is added to a cluster later. It never
	// founds one, and ResourceManagers need list only itself.
	Join bool `yaml:"join,omitempty"`
	// Listen is the host and port for gRPC and Raft. It defaults to this
	// ResourceManager's address in the list.
	Listen string `yaml:"listen,omitempty"`
	// Admins are the users who may change queues and nodes, and act as the owner
	// of any application.
	Admins []string `yaml:"admins,omitempty"`
	// ProxyUsers has, for each service user, the users for whom it may act, or "*" for all.
	ProxyUsers map[string][]string `yaml:"proxyUsers,omitempty"`

	// ElectionTimeout is how long a leader may be silent before it is replaced.
	ElectionTimeout time.Duration `yaml:"electionTimeout,omitempty"`
	// NodeTimeout is how long a node may be silent before it is lost.
	NodeTimeout time.Duration `yaml:"nodeTimeout,omitempty"`
	// MasterTimeout is how long an ApplicationMaster may be silent before it is replaced.
	MasterTimeout time.Duration `yaml:"masterTimeout,omitempty"`
	// LocalityWait is how long a request waits for the nodes it prefers.
	LocalityWait time.Duration `yaml:"localityWait,omitempty"`
	// MaxAttempts is how many ApplicationMasters may fail, unless the submission says.
	MaxAttempts uint32 `yaml:"maxAttempts,omitempty"`
	// MaxApplications is how many applications may be pending or running.
	MaxApplications int `yaml:"maxApplications,omitempty"`
	// MaxApplicationsPerUser is how many of them may be one user's.
	MaxApplicationsPerUser int `yaml:"maxApplicationsPerUser,omitempty"`
	// MaxSubmissionsPerHour is how many applications one user may submit in an
	// hour, which may be all at once.
	MaxSubmissionsPerHour int `yaml:"maxSubmissionsPerHour,omitempty"`
	// MaxFileSize is the most that one shipped file may hold.
	MaxFileSize Bytes `yaml:"maxFileSize,omitempty"`
	// MaxStoredPerUser is the most that one user's shipped files may take in the store.
	MaxStoredPerUser Bytes `yaml:"maxStoredPerUser,omitempty"`
	// KeepEnded and KeepEndedFor bound how many ended applications stay in
	// memory, and for how long. A submit key lasts for KeepEndedFor, whatever
	// KeepEnded is.
	KeepEnded    int           `yaml:"keepEnded,omitempty"`
	KeepEndedFor time.Duration `yaml:"keepEndedFor,omitempty"`
	// KeepHistoryFor is how long an ended application stays in the store, with its logs and reports.
	KeepHistoryFor time.Duration `yaml:"keepHistoryFor,omitempty"`
	// MaxHistorySize is the most that those may take, and MaxHistoryPerUser the most that one user's may.
	MaxHistorySize    Bytes `yaml:"maxHistorySize,omitempty"`
	MaxHistoryPerUser Bytes `yaml:"maxHistoryPerUser,omitempty"`
	// SnapshotEvery is how often the leader saves the cluster's state in the store.
	SnapshotEvery time.Duration `yaml:"snapshotEvery,omitempty"`
	// KeepSnapshots is how many of those are kept.
	KeepSnapshots int `yaml:"keepSnapshots,omitempty"`

	YARN YARNConfig `yaml:"yarn,omitempty"`
	HTTP HTTPConfig `yaml:"http,omitempty"`
	Log  LogConfig  `yaml:"log,omitempty"`

	// Listener, if set, stands in for Listen. Run closes it.
	Listener net.Listener `yaml:"-"`
	// Logger, if set, stands in for Log.
	Logger *slog.Logger `yaml:"-"`
	// Pages, if set, are served beside the REST API.
	Pages Pages `yaml:"-"`
	// ServeYARN must be set if YARN.Listen is.
	ServeYARN Front `yaml:"-"`
	// SkipSync, if set, says when nothing that is stored need outlast a power failure.
	// It is for a cluster that lives inside its only user's process.
	SkipSync func() bool `yaml:"-"`
	// Reloads, if set, brings later configurations, whose Admins and ProxyUsers replace these.
	Reloads <-chan Config `yaml:"-"`

	snapshotAfter uint64
	sweepEvery    time.Duration
}

// YARNConfig says whether the ResourceManager takes applications from YARN's clients.
type YARNConfig struct {
	// Listen is the host and port for them. With none, the front is off.
	Listen string `yaml:"listen,omitempty"`
}

// Member is one ResourceManager of a cluster.
type Member struct {
	// Name is the one in its credentials. It can never change; the rest can.
	Name string `yaml:"name"`
	// Address is the host and port at which others reach it.
	Address string `yaml:"address"`
	// HTTPURL is shown in the cluster's status. A ResourceManager can tell its own.
	HTTPURL string `yaml:"httpURL,omitempty"`
}

type (
	// Bytes is a size.
	Bytes = units.Bytes
	// HTTPConfig says whether and how the service serves HTTP.
	HTTPConfig = service.HTTPConfig
	// LogConfig says what the service logs, and in which format.
	LogConfig = service.LogConfig
	// Pages is what package pages provides.
	Pages = gateway.Pages
	// Front is what package yarn provides.
	Front = gateway.Front
)

// LoadConfig reads a YAML file. Relative paths in it start from its folder.
func LoadConfig(path string) (Config, error) {
	var config Config
	if err := configfile.Load(path, &config); err != nil {
		return Config{}, err
	}
	err := configfile.ResolveAll(path, &config.Credentials, &config.Authority, &config.DataDir, &config.Store, &config.HTTP.Certificate)
	if err != nil {
		return Config{}, err
	}
	if err := config.withDefaults().check(); err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}

func (c Config) users() policy.Users { return policy.Users{Admins: c.Admins, ProxyUsers: c.ProxyUsers} }

func (c Config) withDefaults() Config {
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, 350*time.Millisecond)
	c.NodeTimeout = cmp.Or(c.NodeTimeout, 10*time.Second)
	c.MasterTimeout = cmp.Or(c.MasterTimeout, c.NodeTimeout)
	c.LocalityWait = cmp.Or(c.LocalityWait, 500*time.Millisecond)
	c.MaxAttempts = cmp.Or(c.MaxAttempts, 3)
	c.MaxApplications = cmp.Or(c.MaxApplications, 10_000)
	c.MaxApplicationsPerUser = cmp.Or(c.MaxApplicationsPerUser, (c.MaxApplications+1)/2)
	c.MaxSubmissionsPerHour = cmp.Or(c.MaxSubmissionsPerHour, 100_000)
	c.MaxFileSize = cmp.Or(c.MaxFileSize, 64*units.GiB)
	c.MaxStoredPerUser = cmp.Or(c.MaxStoredPerUser, max(256*units.GiB, c.MaxFileSize))
	c.KeepEnded = cmp.Or(c.KeepEnded, 1000)
	c.KeepEndedFor = cmp.Or(c.KeepEndedFor, 7*24*time.Hour)
	c.KeepHistoryFor = cmp.Or(c.KeepHistoryFor, max(30*24*time.Hour, c.KeepEndedFor))
	c.MaxHistorySize = cmp.Or(c.MaxHistorySize, max(256*units.GiB, c.MaxHistoryPerUser))
	c.MaxHistoryPerUser = cmp.Or(c.MaxHistoryPerUser, max(c.MaxHistorySize/4, 1))
	c.SnapshotEvery = cmp.Or(c.SnapshotEvery, time.Hour)
	c.KeepSnapshots = cmp.Or(c.KeepSnapshots, 24)
	c.sweepEvery = cmp.Or(c.sweepEvery, time.Minute)
	c.snapshotAfter = cmp.Or(c.snapshotAfter, 4096)
	return c
}

func (c Config) check() error {
	var problems configfile.Problems
	require := problems.Require
	require(c.Credentials != "", "credentials is not set")
	require(c.Authority != "", "authority is not set")
	require(c.DataDir != "", "dataDir is not set")
	require(c.Store != "", "store is not set")
	require(c.ElectionTimeout >= 10*time.Millisecond, "electionTimeout is %v, but must be at least 10ms", c.ElectionTimeout)
	require(c.NodeTimeout >= time.Second, "nodeTimeout is %v, but must be at least 1s", c.NodeTimeout)
	require(c.MasterTimeout >= time.Second, "masterTimeout is %v, but must be at least 1s", c.MasterTimeout)
	require(c.LocalityWait > 0, "localityWait is negative")
	require(c.MaxApplications > 0, "maxApplications is negative")
	require(c.MaxApplicationsPerUser > 0 || c.MaxApplications < 0, "maxApplicationsPerUser is negative")
	require(c.MaxStoredPerUser > 0, "maxStoredPerUser is negative")
	require(c.MaxSubmissionsPerHour > 0, "maxSubmissionsPerHour is negative")
	require(c.MaxFileSize > 0, "maxFileSize is negative")
	for _, proxy := range slices.Sorted(maps.Keys(c.ProxyUsers)) {
		err := cmp.Or(identity.CheckUserName(proxy), policy.CheckUsers(c.ProxyUsers[proxy]))
		require(err == nil, "proxyUsers: %v", err)
	}
	require(c.KeepEnded > 0, "keepEnded is negative")
	require(c.KeepEndedFor > 0, "keepEndedFor is negative")
	require(c.KeepHistoryFor > 0, "keepHistoryFor is negative")
	require(c.MaxHistorySize > 0, "maxHistorySize is negative")
	require(c.MaxHistoryPerUser > 0, "maxHistoryPerUser is negative")
	require(c.SnapshotEvery >= time.Second, "snapshotEvery is %v, but must be at least 1s", c.SnapshotEvery)
	require(c.KeepSnapshots > 0, "keepSnapshots is negative")
	_, _, yarnErr := net.SplitHostPort(c.YARN.Listen)
	require(c.YARN.Listen == "" || yarnErr == nil, "yarn.listen is %q, but must be a host and port", c.YARN.Listen)

	voters := len(c.ResourceManagers)
	require(voters > 0 || c.Listen != "" || c.Listener != nil, "neither resourceManagers nor listen is set")
	require(c.Join || voters == 0 || voters == 1 || voters == 3 || voters == 5,
		"resourceManagers lists %d, but must list 1, 3 or 5 unless join is set", voters)
	names, addresses := map[string]bool{}, map[string]bool{}
	for _, member := range c.ResourceManagers {
		_, _, err := net.SplitHostPort(member.Address)
		require(member.Name != "", "resourceManagers has an entry with no name")
		require(err == nil, "the address of %s is %q, but must be a host and port", member.Name, member.Address)
		require(!names[member.Name], "resourceManagers lists the name %s twice", member.Name)
		require(!addresses[member.Address], "resourceManagers lists the address %s twice", member.Address)
		names[member.Name], addresses[member.Address] = true, true
	}
	return errors.Join(problems...)
}
