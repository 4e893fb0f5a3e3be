package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/admin"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/resourcemanager"
)

func recoverCommand() *cobra.Command {
	command := newCommand("recover", "Make a stopped ResourceManager, whose quorum is lost for good, a cluster of one", cobra.NoArgs)
	return soleMemberCommand(command, func(ctx context.Context, config resourcemanager.Config, _ []string) error {
		return resourcemanager.Recover(ctx, config)
	})
}

func restoreCommand() *cobra.Command {
	command := newCommand("restore FILE", "Make a stopped ResourceManager with no data a cluster of one, from a snapshot", cobra.ExactArgs(1))
	return soleMemberCommand(command, func(ctx context.Context, config resourcemanager.Config, args []string) error {
		path, err := storage.Parse(args[0])
		if err != nil {
			return err
		}
		stores := multistore.New(os.Getenv)
		defer stores.Close()
		file, err := stores.Open(ctx, path, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		return resourcemanager.Restore(ctx, config, file)
	})
}

func soleMemberCommand(command *cobra.Command, rebuild func(context.Context, resourcemanager.Config, []string) error) *cobra.Command {
	path := command.Flags().String("config", resourceManagerFile, "the ResourceManager's YAML `file`")
	command.RunE = func(command *cobra.Command, args []string) error {
		config, err := admin.LoadManagerConfig(*path)
		if err != nil {
			return err
		}
		if err := rebuild(command.Context(), config, args); err != nil {
			return err
		}
		_, err = fmt.Fprintln(command.ErrOrStderr(),
			"This ResourceManager is now a cluster of one. Start it, and add others with heddle cluster add.")
		return err
	}
	return command
}
