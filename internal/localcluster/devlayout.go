package localcluster

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/base/lockfile"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/service"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
)

const (
	// devLockFile also marks a folder as one that "heddle dev" has made its own.
	devLockFile     = "dev.lock"
	clientFile      = "client.yaml"
	userFile        = "user.pem"
	configFile      = "config.yaml"
	credentialsFile = "credentials.pem"
)

// DevOptions shape a development cluster.
type DevOptions struct {
	// Dir holds all of it. A cluster that was there before carries on.
	Dir                     string
	ResourceManagers, Nodes int
	// NodeMemory and NodeCPUs override those of Node.
	NodeMemory units.Bytes
	NodeCPUs   units.CPUs
	// YARN turns that front on in every service.
	YARN bool
	// ResourceManager and Node are the settings that each service starts from.
	// Their addresses, credentials and folders are replaced.
	ResourceManager resourcemanager.Config
	Node            nodemanager.Config
}

func rmName(i int) string   { return "rm-" + strconv.Itoa(i+1) }
func nodeName(i int) string { return "node-" + strconv.Itoa(i+1) }

func (o *DevOptions) path(names ...string) string {
	return filepath.Join(o.Dir, filepath.Join(names...))
}

func (o *DevOptions) has(name string) bool {
	_, err := os.Lstat(o.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// claim locks the folder, unless that would put somebody else's files at risk.
func (o *DevOptions) claim() (*flock.Flock, error) {
	if !o.has(devLockFile) {
		names := []string{clientFile, userFile, authorityFile, storeDir}
		for i := range max(o.ResourceManagers, o.Nodes) {
			names = append(names, rmName(i), nodeName(i))
		}
		for _, name := range names {
			if o.has(name) {
				return nil, fmt.Errorf("%s is in the way, and is not from \"heddle dev\": choose another --dir", o.path(name))
			}
		}
	}
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := lockfile.Take(o.path(devLockFile))
	if errors.Is(err, lockfile.ErrHeld) {
		return nil, fmt.Errorf("another \"heddle dev\" is running in %s", o.Dir)
	} else if err != nil {
		return nil, fmt.Errorf("lock %s: %w", o.Dir, err)
	}
	earlier := 0
	for o.has(rmName(earlier)) {
		earlier++
	}
	if earlier != 0 && earlier != o.ResourceManagers {
		return nil, errors.Join(fmt.Errorf("the cluster in %s was made with --rms %d, which cannot change: give that, or another --dir",
			o.Dir, earlier), lock.Close())
	}
	return lock, nil
}

// layOut writes every service's credentials and configuration.
func (o *DevOptions) layOut() (client api.ClientConfig, _ error) {
	authority, err := openAuthority(o.Dir)
	if err != nil {
		return client, err
	}
	addresses, err := freeAddresses(3*o.ResourceManagers + 2*o.Nodes)
	if err != nil {
		return client, err
	}
	next := func() (address string) {
		address, addresses = addresses[0], addresses[1:]
		return address
	}
	endpoint := func() service.HTTPConfig {
		return service.HTTPConfig{Listen: next(), Plaintext: true, OpenMetrics: true}
	}
	enrol := func(role identity.Role, name string) error {
		if err := os.MkdirAll(o.path(name), 0o700); err != nil {
			return err
		}
		return issue(authority, role, name, o.path(name, credentialsFile))
	}
	client.Credentials = o.path(userFile)
	errs := []error{issue(authority, identity.User, userName(), client.Credentials), os.MkdirAll(o.path(storeDir), 0o700)}

	rm := o.ResourceManager
	rm.ResourceManagers, rm.Listen, rm.Authority, rm.Store = nil, "", o.path(authorityFile), cmp.Or(rm.Store, o.path(storeDir))
	rm.Admins = append([]string{userName()}, rm.Admins...)
	var endpoints []service.HTTPConfig
	for i := range o.ResourceManagers {
		endpoints, client.ResourceManagers = append(endpoints, endpoint()), append(client.ResourceManagers, next())
		rm.ResourceManagers = append(rm.ResourceManagers,
			resourcemanager.Member{Name: rmName(i), Address: client.ResourceManagers[i], HTTPURL: "http://" + endpoints[i].Listen})
	}
	for i, member := range rm.ResourceManagers {
		name := member.Name
		rm.Credentials, rm.DataDir, rm.HTTP = o.path(name, credentialsFile), o.path(name, "data"), endpoints[i]
		if o.YARN || rm.YARN.Listen != "" {
			rm.YARN.Listen = next()
		}
		errs = append(errs, enrol(identity.ResourceManager, name), configfile.Save(o.path(name, configFile), rm))
	}

	node := o.Node
	node.ResourceManagers, node.Store, node.WorkDirs, node.Advertise = client.ResourceManagers, rm.Store, nil, ""
	node.Memory, node.CPUs = cmp.Or(o.NodeMemory, node.Memory, 2*units.GiB), cmp.Or(o.NodeCPUs, node.CPUs, 2*units.CPU)
	node.Users = nodemanager.UsersConfig{RunAs: "self"} // The cluster is one user's, even if that is root.
	if o.YARN || node.YARN.Listen != "" {
		// A node remembers the ports that it was given, as masters that outlive its restart know them.
		node.YARN.Listen, node.YARN.ShufflePort = net.JoinHostPort(loopback, "0"), 0
	}
	for i := range o.Nodes {
		name := nodeName(i)
		node.Credentials, node.StateDir, node.Listen, node.HTTP = o.path(name, credentialsFile), o.path(name, "data"), next(), endpoint()
		errs = append(errs, enrol(identity.Node, name), configfile.Save(o.path(name, configFile), node))
		node.GPUs = []string{} // The nodes share one machine, so only the first offers its GPUs.
	}
	return client, errors.Join(errs...)
}

// freeAddresses looks below the range from which the system gives ports to
// outgoing connections, one of which could take a port while its service is down.
func freeAddresses(count int) ([]string, error) {
	const lowest, ports = 20_000, 12_000
	var addresses []string
	var lastErr error
	for _, offset := range rand.Perm(ports) {
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(lowest+offset)))
		if err != nil {
			lastErr = err
			continue
		}
		addresses = append(addresses, listener.Addr().String())
		if err := listener.Close(); err != nil || len(addresses) == count {
			return addresses, err
		}
	}
	return nil, errors.Join(fmt.Errorf("there are no %d free ports", count), lastErr)
}
