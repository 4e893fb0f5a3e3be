package main

import (
	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/streamjob"
)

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
