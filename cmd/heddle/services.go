package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/nodemanager/yarn"
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/resourcemanager/pages"
	rmyarn "github.com/heddle/heddle/resourcemanager/yarn"
)

func resourceManagerCommand() *cobra.Command {
	command := serviceCommand("resourcemanager", "Run a ResourceManager in the foreground", resourcemanager.LoadConfig,
		func(ctx context.Context, file *configFile[resourcemanager.Config]) (err error) {
			config, reloads := file.started, make(chan resourcemanager.Config)
			config.Pages, config.ServeYARN, config.Reloads = pages.All(), rmyarn.Front(), reloads
			if config.Logger, err = file.logger(config.Log); err != nil {
				return err
			}
			go file.follow(ctx, func(next *resourcemanager.Config) {
				select {
				case reloads <- *next:
				case <-ctx.Done():
				}
				file.level.Set(next.Log.Level)
				next.Admins, next.ProxyUsers, next.Log.Level = config.Admins, config.ProxyUsers, config.Log.Level
			})
			return resourcemanager.Run(ctx, config)
		})
	command.AddCommand(recoverCommand(), restoreCommand())
	return command
}

func nodeManagerCommand() *cobra.Command {
	return serviceCommand("nodemanager", "Run a NodeManager in the foreground", nodemanager.LoadConfig,
		func(ctx context.Context, file *configFile[nodemanager.Config]) (err error) {
			config := file.started
			config.OpenYARN = yarn.Open
			if config.Logger, err = file.logger(config.Log); err != nil {
				return err
			}
			go file.follow(ctx, func(next *nodemanager.Config) {
				file.level.Set(next.Log.Level)
				next.Log.Level = config.Log.Level
			})
			return nodemanager.Run(ctx, config)
		})
}

func serviceCommand[Config any](
	name, short string, load func(path string) (Config, error), run func(context.Context, *configFile[Config]) error,
) *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   name + " --config FILE",
		Short: short,
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if path == "" {
				return cli.Usagef("give --config, the service's YAML file")
			}
			file := &configFile[Config]{path: path, load: load, hangups: make(chan os.Signal, 1)}
			signal.Notify(file.hangups, syscall.SIGHUP)
			if file.started, err = load(path); err != nil {
				return err
			}
			ctx, stop := cli.Interruptible(command.Context())
			defer stop()
			context.AfterFunc(ctx, stop) // A second signal ends the process at once.
			return run(ctx, file)
		},
	}
	command.Flags().StringVar(&path, "config", "", "the service's YAML `file`")
	return command
}

const (
	configDir           = "/etc/heddle"
	resourceManagerFile = configDir + "/resourcemanager.yaml"
)
