package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/runjob"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [--containers N] [flags] -- COMMAND [ARG...]",
		Short: "Run copies of any command in containers, and print their output",
		Long: `Run copies of any command in containers, and print their output. No shell is involved.

Each copy finds HEDDLE_RANK (from 0), HEDDLE_SIZE, HEDDLE_HOST and HEDDLE_PORT in
its environment, and with --gang also HEDDLE_PEERS. If one fails, so does the run,
which exits with that status, or with 1 in place of 2 and 3.`,
		DisableFlagsInUseLine: true,
	}
	run := runjob.Command{Result: new(submit.Result)}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.IntVarP(&run.Plan.Containers, "containers", "n", 1, "the `number` of copies")
	flags.IntVar(&run.Plan.Ports, "ports", 1, "the `number` of free TCP ports to find for each copy")
	flags.IntVar(&run.Plan.Retries, "retries", 0, "run a copy that fails, or its gang, again up to this many `times`")
	flags.BoolVar(&run.Plan.Gang, "gang", false, "start all the copies together or none, and tell each the others' addresses")
	flags.BoolVar(&run.Plan.Restart, "restart", false, "run a copy again whenever it ends, until the run is killed")
	flags.StringVar(&run.StatusFile, "status-file", "", "write the command's exit status to this `file`, which stays empty if there is none")
	variables := flags.StringArray("env", nil, "set a variable as `NAME=VALUE`, or pass on your own as NAME; may be repeated")
	files := flags.StringArray("file", nil, "ship a file or folder, as `PATH` or PATH#NAME; may be repeated")
	archives := flags.StringArray("archive", nil, "ship and unpack a zip, jar or tar file, as `PATH` or PATH#NAME; may be repeated")
	run.Options.AddFlags(flags)

	command.RunE = func(command *cobra.Command, args []string) (err error) {
		run.Plan.Command, run.Stdout, run.Stderr = args, command.OutOrStdout(), command.ErrOrStderr()
		if run.Plan.Environment, err = parseVariables(*variables); err != nil {
			return err
		}
		ctx, shipment := command.Context(), &submit.Shipment{Stores: multistore.New(os.Getenv)}
		defer shipment.Stores.Close()
		defer shipment.Close()
		err = errors.Join(shipment.AddAll(ctx, *files, storage.Parse, false), shipment.AddAll(ctx, *archives, storage.Parse, true))
		if err != nil {
			return err
		}
		run.Files = slices.Concat(shipment.Files, ownProgram(args, shipment.Names()))
		return runjob.Run(ctx, run)
	}
	return withResult(command, run.Result)
}

func parseVariables(words []string) (map[string]string, error) {
	variables := map[string]string{}
	for _, word := range words {
		name, value, found := strings.Cut(word, "=")
		if !found {
			value, found = os.LookupEnv(name)
		}
		if name == "" || !found {
			return nil, cli.Usagef("--env %q is neither NAME=VALUE nor the name of a variable that is set", word)
		}
		variables[name] = value
	}
	return variables, nil
}

// ownProgram returns the file that a command such as ./train.py names, if it is
// here and nothing is shipped under its name.
func ownProgram(command, shipped []string) []submit.File {
	if len(command) == 0 {
		return nil
	}
	name, relative := strings.CutPrefix(command[0], "./")
	if _, err := os.Stat(name); err != nil || !relative || strings.Contains(name, "/") || slices.Contains(shipped, name) {
		return nil
	}
	return []submit.File{{Name: name, Path: name, Executable: true}}
}
