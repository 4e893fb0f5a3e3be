package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/admin"
	"github.com/heddle/heddle/internal/cluster/identity"
)

func authorityCommand() *cobra.Command {
	group := &cobra.Command{Use: "authority", Short: "Replace the cluster's signing key, in three steps"}
	configPath := group.PersistentFlags().String("config", resourceManagerFile, "a ResourceManager's YAML `file`, which names the authority")
	for _, step := range []struct {
		use, short string
		change     func(*identity.Authority) error
		then       string
	}{
		{use: "status", short: "Say which keys sign and are trusted"},
		{"add-key", "Make a new key, which is trusted but signs nothing yet", (*identity.Authority).AddKey,
			"Then run 'heddle authority use-key'."},
		{"use-key", "Sign with the new key, and still trust the old", (*identity.Authority).UseKey,
			"Run 'heddle authority retire-key' when every node has been up, every user has run 'heddle renew', " +
				"and the applications submitted so far have ended."},
		{"retire-key", "Void all that the old key signed", (*identity.Authority).RetireKey,
			"Replace your backup of it too."},
	} {
		command := &cobra.Command{Use: step.use, Short: step.short, Args: cobra.NoArgs}
		retires, force := step.use == "retire-key", false
		if retires {
			command.Flags().BoolVar(&force, "force", false, "do not ask the cluster what still needs the old key")
		}
		group.AddCommand(command)
		command.RunE = func(command *cobra.Command, _ []string) error {
			authority, path, err := admin.KeyStep{Change: step.change, AskCluster: retires && !force}.Apply(command.Context(), *configPath)
			if err != nil {
				return err
			}
			if step.change != nil {
				command.PrintErrf("Copy %s to every other ResourceManager, which reads it with no restart. %s\n", path, step.then)
			}
			return printf(command.OutOrStdout(), "%s\n", authority)
		}
	}
	return group
}

func renewCommand() *cobra.Command {
	command := newCommand("renew", "Exchange your credentials for ones from the cluster's present signing key", cobra.NoArgs)
	return remoteCommand(command, func(ctx context.Context, cluster remote, _ []string) error {
		config, err := api.LoadClientConfig(cluster.clientFile)
		if err != nil {
			return err
		}
		renewed, err := ask(ctx, cluster, cluster.RenewCredentials)
		if err != nil {
			return err
		}
		expires, err := admin.SaveRenewed(config.Credentials, renewed.GetPem())
		if err != nil {
			return err
		}
		return printf(cluster.stdout, "%s is renewed, and expires at %s\n", config.Credentials, localTime(expires))
	})
}
