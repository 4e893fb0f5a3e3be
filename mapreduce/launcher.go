package mapreduce

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/jobmain"
	"github.com/heddle/heddle/internal/client/mrjob"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
)

// Main runs a job from the command line, as the bundled jobs are run, and exits.
// It parses the flags in [flag.CommandLine] along with its own, and sets them
// alike in every worker, so the caller must not call [flag.Parse].
//
// Whatever the program does before Main, it does in each of the job's processes.
func Main(program Program) {
	// Some packages wait for flag.Parsed. With no arguments this cannot fail.
	_ = flag.CommandLine.Parse(nil)
	launcher := register(program, flag.CommandLine)
	os.Exit(launcher.Run(context.Background(), filepath.Base(os.Args[0]), os.Args[1:]))
}

// A Launcher starts runs of one job. It is safe for concurrent use.
type Launcher struct {
	command Command
	shared  *flag.FlagSet
}

// Register is for a program that has several jobs, or more to do than run one.
// It must be called for each job first thing in main, or in TestMain: in a
// process that the cluster started for that job, it does the work and exits.
// It panics if two jobs have one name.
func Register(program Program) *Launcher { return register(program, nil) }

var registeredNames sync.Map

func register(program Program, shared *flag.FlagSet) *Launcher {
	l := &Launcher{command: program.command(), shared: shared}
	if _, taken := registeredNames.LoadOrStore(l.command.Name, true); taken {
		panic(fmt.Sprintf("mapreduce: two jobs are named %q", l.command.Name))
	}
	jobmain.Serve(map[string]task.Loader{
		l.command.Name: func(job *mrpb.Job) (task.Program, error) { return l.command.invoke(shared).load(job) },
	})
	return l
}

func (l *Launcher) commandLine() (*commandLine, error) {
	if jobmain.InJob() {
		return nil, errors.New("this process was started for a job that it has not registered: call Register for every job first thing in main")
	}
	return newCommandLine(l.command.invoke(l.shared))
}

// Run does what [Main] does, with the given arguments, and returns the exit
// code. Help and errors call the command by name. The end of ctx, SIGINT and
// SIGTERM each kill the job.
func (l *Launcher) Run(ctx context.Context, name string, args []string) int {
	return cli.Report(os.Stderr, name, l.run(ctx, name, args))
}

func (l *Launcher) run(ctx context.Context, name string, args []string) error {
	line, err := l.commandLine()
	if err != nil {
		return err
	}
	own := len(line.Arguments)
	command := &cobra.Command{
		Use:         "job " + line.usage(),
		Short:       line.Summary,
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: name},
		Args:        func(_ *cobra.Command, args []string) error { return line.checkCounts(own, len(args)-own-1) },
		RunE: func(_ *cobra.Command, args []string) error {
			console := display.New(os.Stderr, line.options.Quiet)
			request, err := line.request(args[:own], args[own:len(args)-1], args[len(args)-1], console.Warn)
			if err != nil {
				return err
			}
			request.Display = console
			return mrjob.Run(ctx, request)
		},
		// A first argument of "completion" is a path or a pattern.
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	command.Flags().AddFlagSet(line.all)
	return line.result.Print(os.Stdout, cli.Execute(ctx, command, line.doubleDashes(args)))
}

// Options describe one run of a job.
type Options struct {
	// Inputs are paths or globs, each after "name=" if it is for a [Source] that
	// is Named. Output is a folder that does not exist yet, unless Overwrite
	// is set or it is a table.
	Inputs []string
	Output string
	// Partitions are conditions on the inputs' key=value folders, such as "day>=2026-01-01".
	Partitions []string
	// Append adds the job's files to the table at Output. ReplacePartitions
	// replaces the key=value folders that the job writes there.
	Append, ReplacePartitions bool
	// Properties are for [Task.Property].
	Properties map[string]string

	// Each of these is the flag of the same name, and at zero has that flag's default.
	Cluster   string
	Local     bool
	WorkDir   string
	Name      string
	Queue     string
	Priority  int32
	Timeout   time.Duration
	SubmitKey string
	Overwrite bool
	Reducers  uint32
	// MemoryBytes is --memory.
	MemoryBytes int64

	// Args is the rest of the command line: other flags, such as "--split-size=64MiB", and
	// a [Command]'s own flags and arguments. A flag here overrides its field above.
	Args []string
}

// Submit starts a run and returns once a cluster has accepted it. It chooses
// the cluster as the command line does, and prints nothing.
func (l *Launcher) Submit(ctx context.Context, options Options) (*Handle, error) {
	request, err := l.request(options)
	if err != nil {
		return nil, err
	}
	handle, err := mrjob.Submit(ctx, request)
	if err != nil {
		return nil, err
	}
	return &Handle{job: handle}, nil
}

func (l *Launcher) request(options Options) (mrjob.Request, error) {
	line, err := l.commandLine()
	if err != nil {
		return mrjob.Request{}, err
	}
	if line.invalid != nil {
		return mrjob.Request{}, line.invalid
	}
	if options.MemoryBytes < 0 {
		return mrjob.Request{}, errors.New("the MemoryBytes of Options cannot be negative")
	}
	options.setFlags(&line.options)
	if err := line.all.Parse(line.doubleDashes(options.Args)); err != nil {
		return mrjob.Request{}, err
	}
	if err := line.checkCounts(line.all.NArg(), len(options.Inputs)); err != nil {
		return mrjob.Request{}, fmt.Errorf("%w, with the paths in Inputs and Output", err)
	}
	line.options.Partitions = append(line.options.Partitions, options.Partitions...)
	line.options.Append = line.options.Append || options.Append
	line.options.ReplacePartitions = line.options.ReplacePartitions || options.ReplacePartitions
	request, err := line.request(line.all.Args(), options.Inputs, options.Output, func(string) {})
	if err == nil {
		request.Job.Properties = maps.Clone(options.Properties)
	}
	return request, err
}

func (o Options) setFlags(flags *mrjob.Options) {
	flags.Cluster, flags.Local, flags.Embedded.WorkDir = o.Cluster, o.Local, o.WorkDir
	flags.Name, flags.Queue, flags.Priority, flags.Timeout, flags.SubmitKey = o.Name, o.Queue, o.Priority, o.Timeout, o.SubmitKey
	flags.Overwrite, flags.Memory = o.Overwrite, units.Bytes(o.MemoryBytes)
	if o.Reducers > 0 {
		flags.Reducers = &o.Reducers
	}
}
