package hdfs

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/heddle/heddle/internal/hadoop/conf"
)

const defaultNameNodePort = "8020"

// Settings say how to reach one name service.
type Settings struct {
	// Name is the name service, or else host:port.
	Name        string      `json:"name"`
	NameNodes   []string    `json:"nameNodes"`
	User        string      `json:"user"`
	UseHostname bool        `json:"useHostname,omitempty"`
	Umask       fs.FileMode `json:"umask"`
	// Zero leaves these to the NameNode.
	Replication int   `json:"replication,omitempty"`
	BlockSize   int64 `json:"blockSize,omitempty"`
	// Security is nil without Kerberos.
	Security *Security `json:"security,omitempty"`
}

// Serves reports whether host is one of the name service's spellings.
func (s Settings) Serves(host string) bool {
	return host == s.Name || host == net.JoinHostPort(s.Name, defaultNameNodePort) || slices.Contains(s.NameNodes, withPort(host))
}

// LoadSettings finds the name service of host in Hadoop's site files.
func LoadSettings(conf *conf.Config, host, user string) (Settings, error) {
	s := Settings{User: user, UseHostname: strings.EqualFold(conf.Get("dfs.client.use.datanode.hostname"), "true")}
	s.Name, s.NameNodes = findNameNodes(conf, host)
	if len(s.NameNodes) == 0 {
		return s, fmt.Errorf("name service %q has no dfs.namenode.rpc-address in hdfs-site.xml", host)
	}
	text := cmp.Or(conf.Get("fs.permissions.umask-mode"), "022")
	umask, err := strconv.ParseUint(text, 8, 9)
	if err != nil {
		return s, fmt.Errorf("fs.permissions.umask-mode is %q: write it in octal, such as 022", text)
	}
	s.Umask = fs.FileMode(umask)
	if text := conf.Get("dfs.replication"); text != "" {
		if s.Replication, err = strconv.Atoi(text); err != nil || s.Replication < 1 {
			return s, fmt.Errorf("dfs.replication is %q, not a positive number", text)
		}
	}
	if text := cmp.Or(conf.Get("dfs.blocksize"), conf.Get("dfs.block.size")); text != "" {
		if s.BlockSize, err = units.RAMInBytes(text); err != nil || s.BlockSize < 1 {
			return s, fmt.Errorf("dfs.blocksize is %q, not a size such as 128m", text)
		}
	}
	s.Security, err = loadSecurity(conf)
	return s, err
}

// findNameNodes takes the address of one NameNode for its whole name service,
// so that both spellings claim the same output and survive a failover.
func findNameNodes(conf *conf.Config, host string) (name string, addresses []string) {
	services := conf.List("dfs.nameservices")
	if slices.Contains(services, host) {
		return host, serviceAddresses(conf, host)
	}
	address := withPort(host)
	for _, service := range services {
		if addresses := serviceAddresses(conf, service); slices.Contains(addresses, address) {
			return service, addresses
		}
	}
	// Hadoop allows the default port after a name service, and many tools write it there.
	if service := strings.TrimSuffix(host, ":"+defaultNameNodePort); slices.Contains(services, service) {
		return service, serviceAddresses(conf, service)
	}
	return address, []string{address}
}

func serviceAddresses(conf *conf.Config, service string) (addresses []string) {
	prefix := "dfs.namenode.rpc-address." + service
	keys := []string{prefix}
	for _, id := range conf.List("dfs.ha.namenodes." + service) {
		keys = append(keys, prefix+"."+id)
	}
	for _, key := range keys {
		if address := conf.Get(key); address != "" {
			addresses = append(addresses, withPort(address))
		}
	}
	return addresses
}

func withPort(host string) string {
	host = strings.ToLower(host)
	if _, _, err := net.SplitHostPort(host); err == nil {
		return host
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), defaultNameNodePort)
}
