package main

import (
	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/admin"
	"github.com/heddle/heddle/nodemanager"
)

func issueCommand() *cobra.Command {
	group := &cobra.Command{
		Use: "issue", Short: "Write the credentials and configuration of another user, node or ResourceManager to a new folder",
	}
	configPath := group.PersistentFlags().String("config", resourceManagerFile, "a ResourceManager's YAML `file`, which names the authority")

	user := newCommand("user NAME DIR", "Write a user's credentials and client file", cobra.ExactArgs(2))
	validFor := user.Flags().Duration("valid-for", admin.UserLifetime, "how long the credentials last")
	user.RunE = func(_ *cobra.Command, args []string) error {
		return admin.IssueUser(args[1], *configPath, args[0], *validFor)
	}

	node := newCommand("node HOST[:PORT] DIR", "Write a node's credentials and configuration", cobra.ExactArgs(2))
	dataDir := node.Flags().String("data-dir", admin.DefaultDataDir, "the `folder` on that host for the node's state")
	var reserve nodemanager.ReserveConfig
	reserveFlags(node, &reserve)
	node.RunE = func(_ *cobra.Command, args []string) error {
		return admin.IssueNode(args[1], *configPath, args[0], *dataDir, reserve)
	}

	group.AddCommand(user, node, issueResourceManagerCommand(configPath))
	return group
}

func issueResourceManagerCommand(configPath *string) *cobra.Command {
	command := &cobra.Command{
		Use:   "resourcemanager NAME HOST[:PORT] DIR",
		Short: "Write the files of a ResourceManager for heddle cluster add", Args: cobra.ExactArgs(3),
	}
	dataDir := command.Flags().String("data-dir", admin.DefaultDataDir, "the `folder` on that host for the ResourceManager's state")
	command.RunE = func(_ *cobra.Command, args []string) error {
		return admin.IssueResourceManager(args[2], *configPath, args[0], args[1], *dataDir)
	}
	return command
}
