package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/localcluster"
)

const maxDevNodes = 100

func devCommand() *cobra.Command {
	var options localcluster.DevOptions
	var rmFile, nodeFile string
	command := &cobra.Command{
		Use:   "dev --dir D",
		Short: "Run a cluster of separate processes on this machine, until interrupted",
		Long: `Run a cluster of separate processes on this machine, until interrupted.

Each service has a folder such as D/rm-1 or D/node-1 with its pid, log and
config.yaml. One that is killed stays down. D/client.yaml appears once the
cluster is ready.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			switch {
			case options.Dir == "":
				return cli.Usagef("give --dir, the folder for the cluster's files")
			case !slices.Contains([]int{1, 3, 5}, options.ResourceManagers):
				return cli.Usagef("--rms must be 1, 3 or 5")
			case options.Nodes < 0 || options.Nodes > maxDevNodes:
				return cli.Usagef("--nodes must be from 0 to %d", maxDevNodes)
			}
			if err := errors.Join(loadSettings(rmFile, &options.ResourceManager), loadSettings(nodeFile, &options.Node)); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return runDev(ctx, command.ErrOrStderr(), options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Dir, "dir", "", "`folder` for the cluster's files; an earlier cluster there carries on")
	flags.IntVar(&options.ResourceManagers, "rms", 3, "`number` of ResourceManagers: 1, 3 or 5")
	flags.IntVar(&options.Nodes, "nodes", 3, "`number` of nodes")
	flags.VarPF(&options.NodeMemory, "node-memory", "", "memory of each node").DefValue = "2GiB"
	flags.VarPF(&options.NodeCPUs, "node-cpus", "", "CPUs of each node").DefValue = "2"
	flags.BoolVar(&options.YARN, "yarn", false, "also take applications from YARN's clients, such as Spark")
	flags.StringVar(&rmFile, "rm-settings", "", "YAML `file` with further settings for each ResourceManager")
	flags.StringVar(&nodeFile, "node-settings", "", "YAML `file` with further settings for each node")
	return command
}

func loadSettings[Config any](path string, config *Config) error {
	if path == "" {
		return nil
	}
	return configfile.Load(path, config)
}

func runDev(ctx context.Context, stderr io.Writer, options localcluster.DevOptions) error {
	cluster, err := localcluster.StartDev(ctx, options)
	if err != nil {
		return err
	}
	fmt.Fprintf(stderr, "A cluster of %s and %s is ready. Stop it with Ctrl-C, and use it with:\n  export HEDDLE_CLUSTER=%s\n",
		cli.Count(options.ResourceManagers, "ResourceManager"), cli.Count(options.Nodes, "node"), cli.ShellWord(cluster.ClientFile()))
	if options.YARN {
		fmt.Fprintln(stderr, "For YARN's clients, then run:\n  heddle yarn configure DIR")
	}
	for {
		select {
		case exit := <-cluster.Exits():
			fmt.Fprintln(stderr, cli.Text(exit.Error()))
		case <-ctx.Done():
			return cluster.Stop()
		}
	}
}
