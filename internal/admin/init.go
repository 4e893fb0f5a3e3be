package admin

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
)

// InitOptions describe a new cluster. Each host is HOST or HOST:PORT.
type InitOptions struct {
	ResourceManagers, Nodes []string
	Admin, Store, DataDir   string
	Reserve                 nodemanager.ReserveConfig
}

// Init writes the credentials and configuration of a new cluster to a new folder.
func Init(dir string, o InitOptions) error {
	if err := o.check(); err != nil {
		return err
	}
	managers, err := parseEndpoints("--rms", o.ResourceManagers, ResourceManagerPort)
	if err != nil {
		return err
	}
	nodes, err := parseEndpoints("--nodes", o.Nodes, NodePort)
	if err != nil {
		return err
	}
	authority, err := identity.NewAuthority()
	if err != nil {
		return err
	}
	e, err := newEnrolment(authority, o.Store, o.DataDir)
	if err != nil {
		return err
	}
	for i, at := range managers {
		e.members = append(e.members, resourcemanager.Member{Name: fmt.Sprintf("rm-%d", i+1), Address: at.String()})
	}
	shared := resourcemanager.Config{ResourceManagers: e.members, Admins: []string{o.Admin}}
	for i, at := range managers {
		if err := e.addResourceManager(filepath.Join("resourcemanagers", at.host), e.members[i].Name, at, shared); err != nil {
			return err
		}
	}
	for _, at := range nodes {
		if err := e.addNode(filepath.Join("nodes", at.host), at, o.Reserve); err != nil {
			return err
		}
	}
	if err := e.addUser(filepath.Join("users", o.Admin), o.Admin, UserLifetime); err != nil {
		return err
	}
	return e.write(dir)
}

func (o InitOptions) check() error {
	switch {
	case !slices.Contains([]int{1, 3, 5}, len(o.ResourceManagers)):
		return cli.Usagef("--rms lists %d hosts, but must list 1, 3 or 5", len(o.ResourceManagers))
	case o.Admin == "":
		return cli.Usagef("give --admin, the name of the first admin")
	case !storage.HasScheme(o.Store) && !filepath.IsAbs(o.Store):
		return cli.Usagef("give --store, a URL or an absolute path that every host reaches")
	}
	if _, err := storage.Parse(o.Store); err != nil {
		return cli.Usagef("--store: %w", err)
	}
	return nil
}

func parseEndpoints(flag string, texts []string, port int) ([]Endpoint, error) {
	var endpoints []Endpoint
	for _, text := range texts {
		at, err := ParseEndpoint(strings.TrimSpace(text), port)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(endpoints, func(other Endpoint) bool { return strings.EqualFold(other.host, at.host) }) {
			return nil, cli.Usagef("%s lists %s twice", flag, at.host)
		}
		endpoints = append(endpoints, at)
	}
	return endpoints, nil
}
