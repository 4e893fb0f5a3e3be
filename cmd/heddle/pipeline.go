package main

import (
	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/streamjob"
)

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
