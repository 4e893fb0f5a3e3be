package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/cli"
	"github.com/heddle/heddle/internal/identity"
	"github.com/heddle/heddle/resourcemanager"
)

func issueCommand() *cobra.Command {
	group := &cobra.Command{Use: "issue", Short: "Write the credentials and configuration of another user or node to a new folder"}
	configPath := group.PersistentFlags().String("config", "/etc/heddle/resourcemanager.yaml", "a ResourceManager's YAML `file`, which names the authority")

	user := &cobra.Command{Use: "user NAME DIR", Short: "Write a user's credentials and client file", Args: cobra.ExactArgs(2)}
	validFor := user.Flags().Duration("valid-for", userLifetime, "how long the credentials last; they cannot be revoked")
	user.RunE = func(_ *cobra.Command, args []string) error {
		if *validFor <= 0 {
			return cli.Usagef("--valid-for is %v, but must be more than zero", *validFor)
		}
		return issueInto(args[1], *configPath, defaultDataDir, func(e *enrolment) error { return e.addUser(".", args[0], *validFor) })
	}

	node := &cobra.Command{Use: "node HOST[:PORT] DIR", Short: "Write a node's credentials and configuration", Args: cobra.ExactArgs(2)}
	dataDir := node.Flags().String("data-dir", defaultDataDir, "the `folder` on that host for the node's state")
	node.RunE = func(_ *cobra.Command, args []string) error {
		at, err := parseEndpoint(args[0], nodePort)
		if err != nil {
			return err
		}
		return issueInto(args[1], *configPath, *dataDir, func(e *enrolment) error { return e.addNode(".", at) })
	}

	group.AddCommand(user, node)
	return group
}

// issueInto writes to dir what add enrols in the cluster of a ResourceManager's file.
func issueInto(dir, configPath, dataDir string, add func(*enrolment) error) error {
	config, err := resourcemanager.LoadConfig(configPath)
	if err != nil {
		return err
	}
	if len(config.ResourceManagers) == 0 {
		return fmt.Errorf("%s does not say where others reach the cluster: list resourceManagers in it", configPath)
	}
	authority, err := identity.LoadAuthority(config.Authority)
	if err != nil {
		return err
	}
	e, err := newEnrolment(authority, config.Store, dataDir)
	if err != nil {
		return err
	}
	e.members = config.ResourceManagers
	if err := add(e); err != nil {
		return err
	}
	return e.write(dir)
}
