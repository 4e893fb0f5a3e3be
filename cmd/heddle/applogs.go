package main

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/logs"
)

func appLogsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "logs ID",
		Short: "Print the output of an application's containers",
		Long: "Print the output of an application's containers.\nWith no client file, or with --local, it is one of the last " +
			"embedded runs, running or ended, and with no ID the last to start.",
	}
	var query logs.Query
	flags := command.Flags()
	flags.Uint64Var(&query.Container, "container", 0, "only the container with this `number`")
	flags.BoolVar(&query.Failed, "failed", false, "only the containers in which a task attempt failed")
	flags.BoolVarP(&query.Follow, "follow", "f", false, "go on until the application has ended")
	local := flags.Bool("local", false, "read an embedded run's logs even if there is a client file")
	workDir := flags.String("work-dir", "", "the embedded run's --work-dir `folder`, if it had one")
	oneAppCommand(command, func(ctx context.Context, cluster remote, app *heddlev1.Application) error {
		query.Application = app.GetId()
		return printLogs(cluster.stdout, cluster.display, query.Chunks(ctx, cluster.Client))
	})
	command.MarkFlagsMutuallyExclusive("local", "cluster")
	command.MarkFlagsMutuallyExclusive("local", "submit-key")

	oneApp, fromCluster := command.Args, command.RunE
	command.Args = cobra.MaximumNArgs(1)
	command.RunE = func(command *cobra.Command, args []string) error {
		_, err := cli.FindClientFile(flags.Lookup("cluster").Value.String())
		if embedded := *local || errors.Is(err, cli.ErrNoClientFile) && !flags.Changed("submit-key"); !embedded {
			if err := oneApp(command, args); err != nil {
				return cli.WithCode(cli.ExitUsage, err)
			}
			return fromCluster(command, args)
		}
		if len(args) == 1 {
			query.Application = args[0]
		}
		history, err := logs.HistoryIn(*workDir)
		if err != nil {
			return err
		}
		return printLogs(command.OutOrStdout(), display.New(command.ErrOrStderr(), false), history.Chunks(command.Context(), query))
	}
	return command
}

func printLogs(w io.Writer, console display.Display, chunks iter.Seq2[*heddlev1.LogChunk, error]) error {
	written, err := logs.Write(w, console, chunks)
	if err == nil && !written {
		console.Note("No output was found")
	}
	return err
}
