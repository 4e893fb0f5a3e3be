package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/submit"
)

func appCommand() *cobra.Command {
	return newGroup("app", "List, watch, move and kill applications",
		appListCommand(), appStatusCommand(), appWaitCommand(), appLogsCommand(), appKillCommand(), appUpdateCommand())
}

// oneAppCommand completes a command that acts on the application that its
// argument, or a submit key, names.
func oneAppCommand(command *cobra.Command, run func(context.Context, remote, *heddlev1.Application) error) *cobra.Command {
	key := command.Flags().String("submit-key", "", "instead of an ID, your pending, running or succeeded application with this `key`")
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 1 || (len(args) == 1) == (*key != "") {
			return errors.New("give one application ID, or --submit-key")
		}
		return nil
	}
	return remoteCommand(command, func(ctx context.Context, cluster remote, args []string) error {
		app, err := ask(ctx, cluster, func(ctx context.Context) (*heddlev1.Application, error) {
			if *key != "" {
				return cluster.ApplicationByKey(ctx, *key)
			}
			return cluster.Application(ctx, args[0])
		})
		if err == nil {
			err = run(ctx, cluster, app)
		}
		if errors.Is(err, api.ErrNoLeader) {
			return cli.WithCode(cli.ExitUnknown, err)
		}
		return err
	})
}

func appStatusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status ID", Short: "Show an application's state, progress and counters"}
	asJSON := jsonFlag(command)
	return oneAppCommand(command, func(_ context.Context, cluster remote, app *heddlev1.Application) error {
		if *asJSON {
			return cli.JSON(cluster.stdout, viewApp(app))
		}
		return printApp(cluster.stdout, app)
	})
}

func appWaitCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "wait ID",
		Short: "Follow an application to its end, and exit as its submitter would",
		Long:  "Follow an application to its end, and exit as its submitter would.\nInterrupting this command leaves the application running.",
	}
	var result submit.Result
	return withResult(oneAppCommand(command, func(ctx context.Context, cluster remote, app *heddlev1.Application) error {
		ctx, stop := cli.Interruptible(ctx)
		defer stop()
		return result.Wait(ctx, submit.Attach(cluster.Client, app.GetId(), cluster.display, cluster.timeout))
	}), &result)
}

// withResult gives --json to a command that follows a job.
func withResult(command *cobra.Command, result *submit.Result) *cobra.Command {
	result.AddFlag(command.Flags())
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		return result.Print(command.OutOrStdout(), run(command, args))
	}
	return command
}

func appKillCommand() *cobra.Command {
	command := &cobra.Command{Use: "kill ID", Short: "End an application, and wait until it has removed its partial output"}
	noWait := command.Flags().Bool("no-wait", false, "return without waiting for the cleanup")
	return oneAppCommand(command, func(ctx context.Context, cluster remote, app *heddlev1.Application) error {
		handle := submit.Attach(cluster.Client, app.GetId(), cluster.display, cluster.timeout)
		if err := handle.Kill(ctx); err != nil || *noWait {
			return err
		}
		app, err := handle.Wait(ctx)
		if _, ended := errors.AsType[*submit.EndedError](err); !ended {
			return err
		}
		cluster.display.Note(fmt.Sprintf("%s has ended as %s", app.GetId(), cli.Enum(app.GetState())))
		return nil
	})
}

func appUpdateCommand() *cobra.Command {
	command := &cobra.Command{Use: "update ID", Short: "Move an application to another queue, or change its priority"}
	queue := command.Flags().String("queue", "", "its new queue")
	priority := command.Flags().Int32("priority", 0, "its new priority; greater goes first within a queue")
	return oneAppCommand(command, func(ctx context.Context, cluster remote, app *heddlev1.Application) error {
		request := &heddlev1.UpdateApplicationRequest{Id: app.GetId()}
		if command.Flags().Changed("queue") {
			request.Queue = queue
		}
		if command.Flags().Changed("priority") {
			request.Priority = priority
		}
		if request.Queue == nil && request.Priority == nil {
			return cli.Usagef("give --queue, --priority or both")
		}
		app, err := askWith(ctx, cluster, cluster.UpdateApplication, request)
		if err != nil {
			return err
		}
		return printf(cluster.stdout, "%s is in queue %s with priority %d\n", app.GetId(), app.GetQueue(), app.GetPriority())
	})
}
