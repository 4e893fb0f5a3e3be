package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
)

type initOptions struct {
	resourceManagers, nodes []string
	admin, store, dataDir   string
	reserve                 nodemanager.ReserveConfig
}

func initCommand() *cobra.Command {
	var o initOptions
	command := &cobra.Command{
		Use:   "init DIR --rms HOSTS --nodes HOSTS --store URL --admin NAME",
		Short: "Write the credentials and configuration of a new cluster to a new folder",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			e, err := o.enrol()
			if err != nil {
				return err
			}
			if err := e.write(args[0]); err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.ErrOrStderr(),
				"Copy the files of each folder in %s and %s to /etc/heddle on that host.\nThe admin's client file is %s.\n",
				filepath.Join(args[0], "resourcemanagers"), filepath.Join(args[0], "nodes"), filepath.Join(args[0], "users", o.admin, "client.yaml"))
			return err
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&o.resourceManagers, "rms", nil, "one, three or five ResourceManagers' `hosts`, each as HOST or HOST:PORT")
	flags.StringSliceVar(&o.nodes, "nodes", nil, "the nodes' `hosts`, each as HOST or HOST:PORT")
	flags.StringVar(&o.store, "store", "", "the cluster store: a `URL` or a path that every host reaches")
	flags.StringVar(&o.admin, "admin", "", "the first admin's `name`")
	flags.StringVar(&o.dataDir, "data-dir", defaultDataDir, "the `folder` on each host for its services' state")
	reserveFlags(command, &o.reserve)
	return command
}

func (o initOptions) check() error {
	switch {
	case !slices.Contains([]int{1, 3, 5}, len(o.resourceManagers)):
		return cli.Usagef("--rms lists %d hosts, but must list 1, 3 or 5", len(o.resourceManagers))
	case o.admin == "":
		return cli.Usagef("give --admin, the name of the first admin")
	case !storage.HasScheme(o.store) && !filepath.IsAbs(o.store):
		return cli.Usagef("give --store, a URL or an absolute path that every host reaches")
	}
	if _, err := storage.Parse(o.store); err != nil {
		return cli.Usagef("--store: %w", err)
	}
	return nil
}

func (o initOptions) enrol() (*enrolment, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	managers, err := parseEndpoints("--rms", o.resourceManagers, resourceManagerPort)
	if err != nil {
		return nil, err
	}
	nodes, err := parseEndpoints("--nodes", o.nodes, nodePort)
	if err != nil {
		return nil, err
	}
	authority, err := identity.NewAuthority()
	if err != nil {
		return nil, err
	}
	e, err := newEnrolment(authority, o.store, o.dataDir)
	if err != nil {
		return nil, err
	}
	for i, at := range managers {
		e.members = append(e.members, resourcemanager.Member{Name: fmt.Sprintf("rm-%d", i+1), Address: at.String()})
	}
	shared := resourcemanager.Config{ResourceManagers: e.members, Admins: []string{o.admin}}
	for i, at := range managers {
		if err := e.addResourceManager(filepath.Join("resourcemanagers", at.host), e.members[i].Name, at, shared); err != nil {
			return nil, err
		}
	}
	for _, at := range nodes {
		if err := e.addNode(filepath.Join("nodes", at.host), at, o.reserve); err != nil {
			return nil, err
		}
	}
	return e, e.addUser(filepath.Join("users", o.admin), o.admin, userLifetime)
}

func parseEndpoints(flag string, texts []string, port int) ([]endpoint, error) {
	var endpoints []endpoint
	for _, text := range texts {
		at, err := parseEndpoint(strings.TrimSpace(text), port)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(endpoints, func(other endpoint) bool { return strings.EqualFold(other.host, at.host) }) {
			return nil, cli.Usagef("%s lists %s twice", flag, at.host)
		}
		endpoints = append(endpoints, at)
	}
	return endpoints, nil
}
