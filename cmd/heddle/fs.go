package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/fsshell"
	"github.com/heddle/heddle/internal/mr/jobstores"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
)

func fsCommand() *cobra.Command {
	group := &cobra.Command{
		Use:   "fs",
		Short: "Work with files on local disks, HDFS and S3",
		Long:  "Work with files on local disks, HDFS and S3.\nA path is plain (local), file://, hdfs:// or s3://, and may be a glob.",
	}
	group.AddCommand(fsListCommand(), fsUsageCommand(), fsCatCommand(), fsMkdirCommand(), fsRemoveCommand(),
		fsCopyCommand("put SOURCE... DESTINATION", "Copy files, or standard input for -, to any store", (*fsshell.Shell).Put),
		fsCopyCommand("get SOURCE... DESTINATION", "Copy files from any store", (*fsshell.Shell).Get),
		fsMoveCommand(), fsRecoverCommand())
	return group
}

func withOperands(use, short string, operands int) *cobra.Command {
	return newCommand(use, short, cobra.MinimumNArgs(operands))
}

// shellCommand completes a command that works on files.
func shellCommand(command *cobra.Command, run func(context.Context, *fsshell.Shell, []string) error) *cobra.Command {
	command.RunE = func(command *cobra.Command, args []string) error {
		stores := jobstores.New()
		defer stores.Close()
		ctx, stop := fsshell.Interruptible(command.Context())
		defer stop()
		shell := &fsshell.Shell{
			Stores: stores, Parse: storage.Parse, Command: command.CommandPath(),
			Stdin: command.InOrStdin(), Stdout: command.OutOrStdout(), Stderr: command.ErrOrStderr(),
		}
		err := run(ctx, shell, args)
		if err == nil && shell.Failed() {
			return cli.Silent(cli.ExitFailure)
		}
		return err
	}
	return command
}

type fileView struct {
	Path      storage.Path `json:"path"`
	Directory bool         `json:"directory"`
	Bytes     int64        `json:"bytes"`
	Modified  time.Time    `json:"modified,omitzero"`
}

func viewFile(e fsshell.Entry) fileView { return fileView{e.Path, e.IsDir(), e.Size, e.ModTime} }

func fsListCommand() *cobra.Command {
	command := withOperands("ls PATH...", "List files, and what directories hold", 1)
	recursive, asJSON := command.Flags().BoolP("recursive", "r", false, "list sub-directories too"), jsonFlag(command)
	return shellCommand(command, func(ctx context.Context, shell *fsshell.Shell, args []string) error {
		entries := shell.Breakdown(ctx, args, false)
		if *recursive {
			var all []fsshell.Entry
			for _, entry := range entries {
				shell.Walk(ctx, entry, func(e fsshell.Entry) { all = append(all, e) })
			}
			entries = all
		}
		if *asJSON {
			return cli.JSON(shell.Stdout, viewsOf(entries, viewFile))
		}
		return cli.Table(shell.Stdout, viewsOf(entries, func(e fsshell.Entry) []string {
			if e.IsDir() {
				return []string{"-", "-", e.Name + "/"}
			}
			return []string{fmt.Sprint(e.Size), e.ModTime.Local().Format(time.DateTime), e.Name}
		}))
	})
}

type usageView struct {
	Path  storage.Path `json:"path"`
	Files int64        `json:"files"`
	Bytes int64        `json:"bytes"`
	// StoredBytes counts every replica.
	StoredBytes int64 `json:"storedBytes"`
}

func fsUsageCommand() *cobra.Command {
	command := withOperands("du PATH...", "Add up the files below each entry of a directory", 1)
	summarize, asJSON := command.Flags().BoolP("summarize", "s", false, "give one total for each path"), jsonFlag(command)
	return shellCommand(command, func(ctx context.Context, shell *fsshell.Shell, args []string) error {
		var rows [][]string
		views := viewsOf(shell.Breakdown(ctx, args, *summarize), func(e fsshell.Entry) usageView {
			u := shell.Measure(ctx, e)
			rows = append(rows, []string{units.Bytes(u.Bytes).String(), cli.Count(int(u.Files), "file"), e.Name})
			return usageView{e.Path, u.Files, u.Bytes, u.Stored}
		})
		if *asJSON {
			return cli.JSON(shell.Stdout, views)
		}
		return cli.Table(shell.Stdout, rows)
	})
}

func fsCatCommand() *cobra.Command {
	command := withOperands("cat PATH...", "Print files", 1)
	decode := command.Flags().Bool("decode", false, "decompress, and print SequenceFiles as lines")
	return shellCommand(command, func(ctx context.Context, shell *fsshell.Shell, args []string) error {
		if *decode {
			shell.Text(ctx, args)
		} else {
			shell.Cat(ctx, args)
		}
		return nil
	})
}

func fsCopyCommand(use, short string, run func(*fsshell.Shell, context.Context, []string, bool)) *cobra.Command {
	command := withOperands(use, short, 2)
	force := command.Flags().BoolP("force", "f", false, "replace files that exist")
	return shellCommand(command, func(ctx context.Context, shell *fsshell.Shell, args []string) error {
		run(shell, ctx, args, *force)
		return nil
	})
}

func fsMkdirCommand() *cobra.Command {
	command := withOperands("mkdir PATH...", "Make directories", 1)
	parents := command.Flags().BoolP("parents", "p", false, "make missing parents, and accept a directory that exists")
	return shellCommand(command, func(ctx context.Context, shell *fsshell.Shell, args []string) error {
		shell.Mkdir(ctx, args, *parents)
		return nil
	})
}

func fsRemoveCommand() *cobra.Command {
	var options fsshell.RemoveOptions
	command := withOperands("rm PATH...", "Remove files", 1)
	command.Flags().BoolVarP(&options.Recursive, "recursive", "r", false, "remove directories and all they hold")
	command.Flags().BoolVarP(&options.IgnoreMissing, "force", "f", false, "accept a path that does not exist")
	command.Flags().BoolVar(&options.SkipTrash, "skip-trash", false, "delete at once, even if fs.trash.interval keeps a trash")
	return shellCommand(command, func(ctx context.Context, shell *fsshell.Shell, args []string) error {
		shell.Remove(ctx, args, options)
		return nil
	})
}

func fsMoveCommand() *cobra.Command {
	command := withOperands("mv SOURCE... DESTINATION", "Move files within one store", 2)
	return shellCommand(command, func(ctx context.Context, shell *fsshell.Shell, args []string) error {
		shell.Move(ctx, args)
		return nil
	})
}

func fsRecoverCommand() *cobra.Command {
	command := newCommand("recover OUT", "Finish or undo a commit that a job could not complete", cobra.ExactArgs(1))
	return shellCommand(command, func(ctx context.Context, shell *fsshell.Shell, args []string) error {
		out, err := storage.Parse(args[0])
		if err != nil {
			return err
		}
		if out, err = shell.Stores.Canonical(out); err != nil {
			return err
		}
		store, err := shell.Stores.For(out)
		if err != nil {
			return err
		}
		ended, err := commit.Recover(ctx, store, out)
		for _, recovery := range ended {
			if recovery.Published {
				fmt.Fprintf(shell.Stdout, "%s: finished, so its files are in %s\n", recovery.Application, out)
			} else {
				fmt.Fprintf(shell.Stdout, "%s: undone, so run that job again\n", recovery.Application)
			}
		}
		if err == nil && len(ended) == 0 {
			fmt.Fprintf(shell.Stdout, "%s has no unfinished commit: if a job could not publish there, run it again\n", out)
		}
		return err
	})
}
