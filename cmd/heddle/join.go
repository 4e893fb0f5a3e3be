package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/admin"
)

func nodeInviteCommand() *cobra.Command {
	command := newCommand("invite HOST", "Print a short-lived token with which a host becomes a node", cobra.ExactArgs(1))
	validFor := command.Flags().Duration("valid-for", 15*time.Minute, "how long the token lasts, up to 24h")
	return remoteCommand(command, func(ctx context.Context, cluster remote, args []string) error {
		invitation, err := ask(ctx, cluster, func(ctx context.Context) (*heddlev1.Invitation, error) {
			return cluster.InviteNode(ctx, args[0], *validFor)
		})
		if err != nil {
			return err
		}
		token, err := admin.JoinToken(invitation)
		if err != nil {
			return err
		}
		return printf(cluster.stdout, "%s\n", token)
	})
}

func joinCommand() *cobra.Command {
	command := newCommand("join < TOKEN", "Exchange a token of heddle node invite for this host's node files", cobra.NoArgs)
	var o admin.JoinOptions
	command.Flags().StringVar(&o.Dir, "dir", configDir, "the `folder` to write the credentials and configuration to")
	command.Flags().StringVar(&o.DataDir, "data-dir", admin.DefaultDataDir, "the `folder` for the node's state")
	command.Flags().IntVar(&o.Port, "port", admin.NodePort, "the node's `port`; HTTPS takes the next")
	reserveFlags(command, &o.Reserve)
	command.RunE = func(command *cobra.Command, _ []string) error {
		name, configPath, err := admin.Join(command.Context(), command.InOrStdin(), o)
		if err != nil {
			return err
		}
		return printf(command.ErrOrStderr(), "Wrote %s. Start the NodeManager, and it joins as %s.\n", configPath, name)
	}
	return command
}
