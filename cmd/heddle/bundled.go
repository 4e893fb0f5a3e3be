package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/bundled"
)

// registerBundledJobs returns a command for each job, unless the cluster started
// this process for one of them.
func registerBundledJobs() (commands []*cobra.Command) {
	for _, job := range bundled.Commands() {
		launcher := mapreduce.Register(job)
		command := &cobra.Command{
			Use: job.Name, Short: job.Summary, DisableFlagParsing: true,
			RunE: func(command *cobra.Command, args []string) error {
				if code := launcher.Run(command.Context(), command.CommandPath(), args); code != cli.ExitSuccess {
					return cli.Silent(code)
				}
				return nil
			},
		}
		command.SetHelpFunc(func(command *cobra.Command, _ []string) {
			launcher.Run(context.Background(), command.CommandPath(), []string{"--help"})
		})
		commands = append(commands, command)
	}
	return commands
}
