package main

import (
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
)

func issueCommand() *cobra.Command {
	group := &cobra.Command{
		Use: "issue", Short: "Write the credentials and configuration of another user, node or ResourceManager to a new folder",
	}
	configPath := group.PersistentFlags().String("config", resourceManagerFile, "a ResourceManager's YAML `file`, which names the authority")

	user := &cobra.Command{Use: "user NAME DIR", Short: "Write a user's credentials and client file", Args: cobra.ExactArgs(2)}
	validFor := user.Flags().Duration("valid-for", userLifetime, "how long the credentials last")
	user.RunE = func(_ *cobra.Command, args []string) error {
		if *validFor <= 0 {
			return cli.Usagef("--valid-for is %v, but must be more than zero", *validFor)
		}
		return issueInto(args[1], *configPath, defaultDataDir, func(e *enrolment) error { return e.addUser(".", args[0], *validFor) })
	}

	node := &cobra.Command{Use: "node HOST[:PORT] DIR", Short: "Write a node's credentials and configuration", Args: cobra.ExactArgs(2)}
	dataDir := node.Flags().String("data-dir", defaultDataDir, "the `folder` on that host for the node's state")
	var reserve nodemanager.ReserveConfig
	reserveFlags(node, &reserve)
	node.RunE = func(_ *cobra.Command, args []string) error {
		at, err := parseEndpoint(args[0], nodePort)
		if err != nil {
			return err
		}
		return issueInto(args[1], *configPath, *dataDir, func(e *enrolment) error { return e.addNode(".", at, reserve) })
	}

	group.AddCommand(user, node, issueResourceManagerCommand(configPath))
	return group
}

func issueResourceManagerCommand(configPath *string) *cobra.Command {
	command := &cobra.Command{
		Use:   "resourcemanager NAME HOST[:PORT] DIR",
		Short: "Write the files of a ResourceManager for heddle cluster add", Args: cobra.ExactArgs(3),
	}
	dataDir := command.Flags().String("data-dir", defaultDataDir, "the `folder` on that host for the ResourceManager's state")
	command.RunE = func(_ *cobra.Command, args []string) error {
		name := args[0]
		if !regexp.MustCompile(`^\w[\w.-]{0,63}$`).MatchString(name) {
			return cli.Usagef("%q is not a ResourceManager's name: use up to 64 letters, digits and _ . -", name)
		}
		at, err := parseEndpoint(args[1], resourceManagerPort)
		if err != nil {
			return err
		}
		return issueInto(args[2], *configPath, *dataDir, func(e *enrolment) error {
			config := e.template
			config.Join, config.ResourceManagers = true, []resourcemanager.Member{{Name: name, Address: at.String()}}
			return e.addResourceManager(".", name, at, config)
		})
	}
	return command
}

// issueInto writes to dir what add enrols in the cluster of a ResourceManager's file.
func issueInto(dir, configPath, dataDir string, add func(*enrolment) error) error {
	config, err := loadManagerConfig(configPath)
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
	e.template, e.members = config, config.ResourceManagers
	if err := add(e); err != nil {
		return err
	}
	return e.write(dir)
}
