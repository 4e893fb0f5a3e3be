package main

import "github.com/spf13/cobra"

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "heddle",
		Short: "Heddle runs MapReduce and other batch work on a cluster, or on this machine",
	}
	root.AddCommand(
		mrCommand(),
		appCommand(),
		clusterCommand(),
		nodeCommand(),
		devCommand(),
		resourceManagerCommand(),
		nodeManagerCommand(),
		versionCommand(),
	)
	return root
}
