package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/resourcemanager/pages"
)

func resourceManagerCommand() *cobra.Command {
	command := serviceCommand("resourcemanager", "Run a ResourceManager in the foreground", resourcemanager.LoadConfig,
		func(ctx context.Context, config resourcemanager.Config) error {
			config.Pages = pages.All()
			return resourcemanager.Run(ctx, config)
		})
	command.AddCommand(recoverCommand(), restoreCommand())
	return command
}

func nodeManagerCommand() *cobra.Command {
	return serviceCommand("nodemanager", "Run a NodeManager in the foreground", nodemanager.LoadConfig, nodemanager.Run)
}

func serviceCommand[Config any](
	name, short string, load func(path string) (Config, error), run func(context.Context, Config) error,
) *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   name + " --config FILE",
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if path == "" {
				return cli.Usagef("give --config, the service's YAML file")
			}
			config, err := load(path)
			if err != nil {
				return err
			}
			ctx, stop := cli.Interruptible(command.Context())
			defer stop()
			context.AfterFunc(ctx, stop) // A second signal ends the process at once.
			return run(ctx, config)
		},
	}
	command.Flags().StringVar(&path, "config", "", "the service's YAML `file`")
	return command
}

const (
	configDir           = "/etc/heddle"
	resourceManagerFile = configDir + "/resourcemanager.yaml"
)
