// Package admin does the work of the commands that set up and check a cluster: enrolling
// users and hosts, joining, replacing the signing key, and the doctor.
package admin

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/google/renameio/v2"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/service"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
)

// The defaults of a cluster's hosts and users.
const (
	ResourceManagerPort = 7700
	NodePort            = 7710
	DefaultDataDir      = "/var/lib/heddle"
	UserLifetime        = 365 * 24 * time.Hour
)

const nodeConfigFile, nodeCredentialsFile = "nodemanager.yaml", "nodemanager.pem"

// An Endpoint is where a service takes gRPC. It serves HTTP on the next port.
type Endpoint struct {
	host string
	port int
}

// ParseEndpoint reads HOST or HOST:PORT. The port is the default.
func ParseEndpoint(text string, port int) (Endpoint, error) {
	parts := regexp.MustCompile(`^(\w[\w.-]{0,252})(?::(\d{1,5}))?$`).FindStringSubmatch(text)
	if parts != nil && parts[2] != "" {
		port, _ = strconv.Atoi(parts[2]) // It is a few digits.
	}
	if parts == nil || port < 1 || port > 65534 {
		return Endpoint{}, cli.Usagef("%q is not a host name or IPv4 address, with an optional :PORT from 1 to 65534", text)
	}
	return Endpoint{parts[1], port}, nil
}

func (e Endpoint) String() string { return net.JoinHostPort(e.host, strconv.Itoa(e.port)) }

// listeners are on every interface, because a host often resolves its own name
// to loopback. A service that was placed on loopback stays there.
func (e Endpoint) listeners() (string, service.HTTPConfig) {
	if e.host != "localhost" && !net.ParseIP(e.host).IsLoopback() {
		e.host = ""
	}
	return e.String(), service.HTTPConfig{Listen: Endpoint{e.host, e.port + 1}.String()}
}

// An enrolment gathers the files with which users and hosts join a cluster.
// Nothing is written until all of them have been made.
type enrolment struct {
	authority *identity.Authority
	members   []resourcemanager.Member
	store     string
	dataDir   string
	files     map[string][]byte
}

func newEnrolment(authority *identity.Authority, store, dataDir string) (*enrolment, error) {
	if !filepath.IsAbs(dataDir) {
		return nil, cli.Usagef("--data-dir is %q, but must be an absolute path", dataDir)
	}
	return &enrolment{authority: authority, store: store, dataDir: dataDir, files: map[string][]byte{}}, nil
}

func (e *enrolment) addUser(dir, name string, lifetime time.Duration) error {
	if err := identity.CheckUserName(name); err != nil {
		return cli.Usagef("%w", err)
	}
	config := api.ClientConfig{ResourceManagers: addressesOf(e.members), Credentials: "user.pem"}
	return errors.Join(
		e.addCredentials(filepath.Join(dir, config.Credentials), identity.Identity{Role: identity.User, Name: name}, lifetime),
		addConfig(e, filepath.Join(dir, "client.yaml"), config))
}

func (e *enrolment) addNode(dir string, at Endpoint, reserve nodemanager.ReserveConfig) error {
	return errors.Join(
		e.addCredentials(filepath.Join(dir, nodeCredentialsFile),
			identity.Identity{Role: identity.Node, Name: at.host}, identity.ServiceLifetime, at.host),
		addConfig(e, filepath.Join(dir, nodeConfigFile), e.nodeConfig(at, addressesOf(e.members), reserve)))
}

func (e *enrolment) nodeConfig(at Endpoint, managers []string, reserve nodemanager.ReserveConfig) nodemanager.Config {
	config := nodemanager.Config{
		ResourceManagers: managers, Credentials: nodeCredentialsFile, Store: e.store,
		StateDir: filepath.Join(e.dataDir, "nodemanager"), Advertise: at.host, Reserve: reserve,
	}
	config.Listen, config.HTTP = at.listeners()
	return config
}

// addResourceManager completes config, which has what all ResourceManagers share.
func (e *enrolment) addResourceManager(dir, name string, at Endpoint, config resourcemanager.Config) error {
	config.Credentials, config.Authority, config.Store = "resourcemanager.pem", "authority.pem", e.store
	config.DataDir = filepath.Join(e.dataDir, "resourcemanager")
	config.Listen, config.HTTP = at.listeners()
	key, err := e.authority.PEM()
	e.files[filepath.Join(dir, config.Authority)] = key
	return errors.Join(err,
		e.addCredentials(filepath.Join(dir, config.Credentials),
			identity.Identity{Role: identity.ResourceManager, Name: name}, identity.ServiceLifetime, at.host),
		addConfig(e, filepath.Join(dir, "resourcemanager.yaml"), config))
}

func addressesOf(members []resourcemanager.Member) (addresses []string) {
	for _, member := range members {
		addresses = append(addresses, member.Address)
	}
	return addresses
}

func (e *enrolment) addCredentials(path string, id identity.Identity, lifetime time.Duration, hosts ...string) error {
	data, err := e.authority.Issue(id, lifetime, hosts...)
	e.files[path] = data
	return err
}

func addConfig[Config any](e *enrolment, path string, config Config) error {
	data, err := configfile.Marshal(config)
	e.files[path] = data
	return err
}

// write makes a new private folder with all the files, or leaves nothing.
func (e *enrolment) write(dir string) error {
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and credentials are never overwritten: name a new folder", dir)
	} else if err != nil {
		return err
	}
	for name, data := range e.files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err == nil {
			err = renameio.WriteFile(path, data, 0o600)
		}
		if err != nil {
			return errors.Join(err, os.RemoveAll(dir))
		}
	}
	return nil
}

// IssueUser writes a user's files to a new folder. configPath is a ResourceManager's file, which names the authority.
func IssueUser(dir, configPath, name string, validFor time.Duration) error {
	if validFor <= 0 {
		return cli.Usagef("--valid-for is %v, but must be more than zero", validFor)
	}
	return issue(dir, configPath, DefaultDataDir, func(e *enrolment, _ resourcemanager.Config) error { return e.addUser(".", name, validFor) })
}

// IssueNode is [IssueUser] for a node.
func IssueNode(dir, configPath, address, dataDir string, reserve nodemanager.ReserveConfig) error {
	at, err := ParseEndpoint(address, NodePort)
	if err != nil {
		return err
	}
	return issue(dir, configPath, dataDir, func(e *enrolment, _ resourcemanager.Config) error { return e.addNode(".", at, reserve) })
}

// IssueResourceManager is [IssueUser] for a ResourceManager that is to join the cluster.
func IssueResourceManager(dir, configPath, name, address, dataDir string) error {
	if !regexp.MustCompile(`^\w[\w.-]{0,63}$`).MatchString(name) {
		return cli.Usagef("%q is not a ResourceManager's name: use up to 64 letters, digits and _ . -", name)
	}
	at, err := ParseEndpoint(address, ResourceManagerPort)
	if err != nil {
		return err
	}
	return issue(dir, configPath, dataDir, func(e *enrolment, config resourcemanager.Config) error {
		config.Join, config.ResourceManagers = true, []resourcemanager.Member{{Name: name, Address: at.String()}}
		return e.addResourceManager(".", name, at, config)
	})
}

func issue(dir, configPath, dataDir string, add func(*enrolment, resourcemanager.Config) error) error {
	config, err := LoadManagerConfig(configPath)
	if err != nil {
		return err
	}
	if len(config.ResourceManagers) == 0 {
		return fmt.Errorf("%s does not say where others reach the cluster: list resourceManagers in it", configPath)
	}
	authority, err := identity.LoadAuthority(config.Authority)
	if err != nil {
		return err
	}
	e, err := newEnrolment(authority, config.Store, dataDir)
	if err != nil {
		return err
	}
	e.members = config.ResourceManagers
	if err := add(e, config); err != nil {
		return err
	}
	return e.write(dir)
}

// LoadManagerConfig is for the commands whose --config has a default.
func LoadManagerConfig(path string) (resourcemanager.Config, error) {
	config, err := resourcemanager.LoadConfig(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: run this on a ResourceManager's host, and name its file with --config", err)
	}
	return config, err
}
