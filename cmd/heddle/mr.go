package main

import "github.com/spf13/cobra"

func mrCommand() *cobra.Command {
	mr := &cobra.Command{Use: "mr", Short: "Run a MapReduce job"}
	mr.AddCommand(streamingCommand())
	return mr
}
