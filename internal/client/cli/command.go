package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/heddle/heddle/internal/base/units"
)

// Execute runs a tree of commands. Whatever is refused before a command's RunE
// is reached counts as bad usage.
func Execute(ctx context.Context, root *cobra.Command, args []string) error {
	reached := false
	var prepare func(*cobra.Command)
	prepare = func(command *cobra.Command) {
		if run := command.RunE; run != nil {
			command.RunE = func(command *cobra.Command, args []string) error {
				reached = true
				return run(command, args)
			}
		} else if command.HasSubCommands() {
			// Left alone, cobra answers an unknown sub-command with help and success.
			command.Args, command.RunE = cobra.ArbitraryArgs, refuseUnknownCommand
		}
		for _, child := range command.Commands() {
			prepare(child)
		}
	}
	prepare(root)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean os.Args.
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !reached {
		return Usagef("%w\nSee '%s --help'.", err, command.CommandPath())
	}
	return err
}

func refuseUnknownCommand(group *cobra.Command, args []string) error {
	if len(args) == 0 {
		group.SetOut(group.ErrOrStderr())
		return errors.Join(group.Help(), errReported)
	}
	var names []string
	for _, child := range group.Commands() {
		if child.IsAvailableCommand() {
			names = append(names, child.Name())
		}
	}
	return fmt.Errorf("unknown command %q: choose from %s", args[0], strings.Join(names, ", "))
}

// Interruptible returns a context that ends at SIGINT or SIGTERM.
func Interruptible(ctx context.Context) (_ context.Context, stop func()) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

// SizeFlag defines a flag for a size, whose help shows no default of zero.
func SizeFlag(flags *pflag.FlagSet, size *units.Bytes, name, usage string) {
	flag := flags.VarPF(size, name, "", usage)
	if *size == 0 {
		flag.DefValue = ""
	}
}
