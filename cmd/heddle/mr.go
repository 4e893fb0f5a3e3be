package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/streamjob"
	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/bundled"
)

func mrCommand(jobs []*cobra.Command) *cobra.Command {
	return newGroup("mr", "Run a MapReduce job", append(jobs, streamingCommand(), pipelineCommand())...)
}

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

func streamingCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "streaming -input PATH -output DIR [options]",
		Short: "Run commands as mapper and reducer, with Hadoop Streaming's options",
		// Hadoop's options have one dash and a long name.
		DisableFlagParsing: true,
		Args:               cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			return streamjob.Run(cmd.Context(), args, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	command.SetHelpFunc(func(cmd *cobra.Command, _ []string) { streamjob.Help(cmd.OutOrStdout()) })
	return command
}

func pipelineCommand() *cobra.Command {
	var pipeline streamjob.Pipeline
	command := &cobra.Command{
		Use:   "pipeline FILE",
		Short: "Run the streaming stages of a YAML file as one job",
		Example: `  output: ranking
  stages:
    - name: count
      input: logs
      mapper: cut -f3
      reducer: uniq -c
    - name: rank
      from: count`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return pipeline.Run(cmd.Context(), args[0], cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	pipeline.AddFlags(command.Flags())
	return command
}
