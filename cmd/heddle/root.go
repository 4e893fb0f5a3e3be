package main

import "github.com/spf13/cobra"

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
