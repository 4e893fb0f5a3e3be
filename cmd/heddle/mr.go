package main

import "github.com/spf13/cobra"

func mrCommand(jobs []*cobra.Command) *cobra.Command {
	mr := &cobra.Command{Use: "mr", Short: "Run a MapReduce job"}
	mr.AddCommand(jobs...)
	mr.AddCommand(streamingCommand(), pipelineCommand())
	return mr
}
