package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/admin"
	"github.com/heddle/heddle/nodemanager"
)

func initCommand() *cobra.Command {
	var o admin.InitOptions
	command := &cobra.Command{
		Use:   "init DIR --rms HOSTS --nodes HOSTS --store URL --admin NAME",
		Short: "Write the credentials and configuration of a new cluster to a new folder",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := admin.Init(args[0], o); err != nil {
				return err
			}
			return printf(command.ErrOrStderr(),
				"Copy the files of each folder in %s and %s to /etc/heddle on that host.\nThe admin's client file is %s.\n",
				filepath.Join(args[0], "resourcemanagers"), filepath.Join(args[0], "nodes"), filepath.Join(args[0], "users", o.Admin, "client.yaml"))
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&o.ResourceManagers, "rms", nil, "one, three or five ResourceManagers' `hosts`, each as HOST or HOST:PORT")
	flags.StringSliceVar(&o.Nodes, "nodes", nil, "the nodes' `hosts`, each as HOST or HOST:PORT")
	flags.StringVar(&o.Store, "store", "", "the cluster store: a `URL` or a path that every host reaches")
	flags.StringVar(&o.Admin, "admin", "", "the first admin's `name`")
	flags.StringVar(&o.DataDir, "data-dir", admin.DefaultDataDir, "the `folder` on each host for its services' state")
	reserveFlags(command, &o.Reserve)
	return command
}

func reserveFlags(command *cobra.Command, reserve *nodemanager.ReserveConfig) {
	command.Flags().Var(&reserve.Memory, "reserve-memory", "the memory that a node leaves to other daemons (default a fifth)")
	command.Flags().Var(&reserve.CPUs, "reserve-cpus", "the CPUs that a node leaves to other daemons")
}
