package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/submit"
)

func newCommand(use, short string, args cobra.PositionalArgs) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args}
}

func newGroup(use, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{Use: use, Short: short}
	group.AddCommand(commands...)
	return group
}

// printf is for output whose loss fails the command.
func printf(w io.Writer, format string, args ...any) error {
	_, err := fmt.Fprintf(w, format, args...)
	return err
}

func localTime(t time.Time) string { return t.Local().Format(time.RFC3339) }

// A remote is one command's connection to a cluster.
type remote struct {
	*api.Client
	stdout     io.Writer
	display    display.Display
	timeout    time.Duration
	clientFile string
}

// remoteCommand completes a command that talks to a cluster.
func remoteCommand(command *cobra.Command, run func(ctx context.Context, cluster remote, args []string) error) *cobra.Command {
	named := command.Flags().String("cluster", "", cli.ClusterFlagUsage)
	timeout := command.Flags().Duration("patience", 0,
		"give up on a cluster that has had no leader for this long (default 15s, or 15m while waiting for a job)")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *timeout < 0 {
			return cli.Usagef("--patience cannot be negative")
		}
		client, clientFile, err := cli.FindAndDial(*named)
		if err != nil {
			return err
		}
		defer client.Close()
		console := display.New(command.ErrOrStderr(), false)
		return run(command.Context(), remote{client, command.OutOrStdout(), console, *timeout, clientFile}, args)
	}
	return command
}

// flaglessCommand is remoteCommand for a command that has no flags of its own.
func flaglessCommand(use, short string, args cobra.PositionalArgs, run func(context.Context, remote, []string) error) *cobra.Command {
	return remoteCommand(newCommand(use, short, args), run)
}

func ask[T any](ctx context.Context, cluster remote, call func(context.Context) (T, error)) (T, error) {
	return submit.Ask(ctx, cluster.display, cluster.timeout, call)
}

// askWith is ask for a call that takes an argument.
func askWith[A, T any](ctx context.Context, cluster remote, call func(context.Context, A) (T, error), argument A) (T, error) {
	return submit.AskWith(ctx, cluster.display, cluster.timeout, call, argument)
}

func jsonFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON")
}

// viewsOf never returns nil, so that an empty listing is still a JSON array.
func viewsOf[Message, View any](messages []Message, view func(Message) View) []View {
	views := make([]View, len(messages))
	for i, message := range messages {
		views[i] = view(message)
	}
	return views
}

type resourcesView struct {
	MemoryBytes int64   `json:"memoryBytes"`
	CPUs        float64 `json:"cpus"`
	GPUs        int64   `json:"gpus"`
}

func viewResources(r *heddlev1.Resources) resourcesView {
	return resourcesView{r.GetMemoryBytes(), float64(r.GetMilliCpus()) / float64(units.CPU), r.GetGpus()}
}

func memoryShare(used, capacity *heddlev1.Resources) string {
	return units.Bytes(used.GetMemoryBytes()).String() + " of " + units.Bytes(capacity.GetMemoryBytes()).String()
}

func cpuShare(used, capacity *heddlev1.Resources) string {
	return units.CPUs(used.GetMilliCpus()).String() + " of " + units.CPUs(capacity.GetMilliCpus()).String()
}

// gpuShare is empty where there are no GPUs to speak of.
func gpuShare(used, capacity *heddlev1.Resources) string {
	if used.GetGpus() == 0 && capacity.GetGpus() == 0 {
		return ""
	}
	return fmt.Sprintf("%d of %d", used.GetGpus(), capacity.GetGpus())
}

// tableWithGPUs prints rows under a header, without the column of GPUs if that is empty.
func tableWithGPUs(w io.Writer, header []string, rows [][]string) error {
	column, table := slices.Index(header, "GPUS"), append([][]string{header}, rows...)
	if !slices.ContainsFunc(rows, func(row []string) bool { return row[column] != "" }) {
		for i, row := range table {
			table[i] = slices.Delete(row, column, column+1)
		}
	}
	return cli.Table(w, table)
}

// showCommand completes a command that asks the cluster one question, and prints the answer as text or as JSON.
func showCommand[Answer, View any](
	command *cobra.Command, get func(*api.Client, context.Context) (Answer, error), view func(Answer) View, text func(io.Writer, Answer) error,
) *cobra.Command {
	asJSON := jsonFlag(command)
	return remoteCommand(command, func(ctx context.Context, cluster remote, _ []string) error {
		answer, err := ask(ctx, cluster, func(ctx context.Context) (Answer, error) { return get(cluster.Client, ctx) })
		switch {
		case err != nil:
			return err
		case *asJSON:
			return cli.JSON(cluster.stdout, view(answer))
		default:
			return text(cluster.stdout, answer)
		}
	})
}

func each[Message, View any](view func(Message) View) func([]Message) []View {
	return func(messages []Message) []View { return viewsOf(messages, view) }
}
