// Heddle runs batch work on a shared cluster, or on this machine.
package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/dropin"
	"github.com/heddle/heddle/internal/client/jobmain"
	"github.com/heddle/heddle/internal/mr/streaming"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/runmaster"
	"github.com/heddle/heddle/internal/yarn/yarnmaster"
	"github.com/heddle/heddle/nodemanager/yarn"
)

func main() {
	if dropin.Answers(os.Args[0]) {
		os.Exit(dropin.Main(os.Args, currentVersion().Version))
	}
	yarn.Init()
	jobmain.Serve(map[string]task.Loader{streaming.ProgramName: streaming.Load})
	runmaster.Serve()
	yarnmaster.Serve()
	jobs := registerBundledJobs()
	os.Exit(cli.Report(os.Stderr, "heddle", cli.Execute(context.Background(), rootCommand(jobs), os.Args[1:])))
}

func rootCommand(jobs []*cobra.Command) *cobra.Command {
	root := &cobra.Command{
		Use:   "heddle",
		Short: "Heddle runs MapReduce and other batch work on a cluster, or on this machine",
	}
	root.AddCommand(
		mrCommand(jobs),
		runCommand(),
		appCommand(),
		clusterCommand(),
		nodeCommand(),
		queueCommand(),
		usageCommand(),
		uiCommand(),
		tokenCommand(),
		fsCommand(),
		hadoopCommand(),
		yarnCommand(),
		devCommand(),
		initCommand(),
		joinCommand(),
		doctorCommand(),
		issueCommand(),
		revokeCommand(),
		renewCommand(),
		authorityCommand(),
		resourceManagerCommand(),
		nodeManagerCommand(),
		versionCommand(),
	)
	return root
}
