// Package streamjob is the client of a streaming job: it turns Hadoop Streaming's
// command line into a submission, and answers with Hadoop's exit codes. It does
// the same for a file that describes a pipeline of such jobs.
package streamjob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/mrjob"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/streaming"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// Hadoop's exit codes.
const (
	// exitFailed is for bad usage as well as for a failed or killed job.
	exitFailed = 1
	// exitNotLaunched is for a job that could not be started, or followed.
	exitNotLaunched = 5
)

// Run is `heddle mr streaming`. Its error carries the exit code.
func Run(ctx context.Context, words []string, stdout, stderr io.Writer) error {
	c := &client{stdout: stdout, stderr: stderr}
	return c.result.Print(stdout, c.run(ctx, words))
}

// Help prints the options.
func Help(w io.Writer) { fmt.Fprint(w, usage, new(client).flags().FlagUsages()) }

// Hadoop is `hadoop jar hadoop-streaming.jar`: plain paths lie in fs.defaultFS,
// and the job is reported in the lines that tools built on Hadoop parse.
func Hadoop(ctx context.Context, words []string, stdout, stderr io.Writer) (exitCode int) {
	c := &client{stdout: stdout, stderr: stderr, log: &hadoopLog{w: stderr, shown: map[string]bool{}}}
	err := c.result.Print(stdout, c.run(ctx, words))
	c.log.finish(c.output, err)
	return cli.ExitCode(err)
}

type client struct {
	stdout, stderr io.Writer
	// log is set if the command was called by one of Hadoop's names.
	log *hadoopLog

	options mrjob.Options
	result  submit.Result
	dryRun  bool
	stores  *multistore.Stores
	// sources describe the job, and are not shipped.
	sources []storage.Path
	// inDefaultFS says that plain data paths lie in fs.defaultFS.
	inDefaultFS bool
	// output is set once a job has succeeded.
	output storage.Path
}

func (c *client) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("streaming", pflag.ContinueOnError)
	flags.BoolVar(&c.dryRun, "dry-run", false, "list what would be refused or have no effect, and run nothing")
	c.options.AddFlags(flags)
	c.result.AddFlag(flags)
	return flags
}

func (c *client) run(ctx context.Context, words []string) error {
	args, err := spec.ParseArgs(words, c.flags())
	if err != nil {
		return cli.WithCode(exitFailed, fmt.Errorf("%w (-help lists the options)", err))
	}
	if args.Help {
		Help(c.stdout)
		return nil
	}
	j, err := newJob(args, &c.options)
	if err != nil {
		return cli.WithCode(exitFailed, err)
	}
	if args.Verbose {
		j.printProperties(c.stderr)
	}
	if c.dryRun {
		c.result.DryRun = true
		return j.describe(c.textOutput())
	}
	if err := refusal(j.Refusals); err != nil {
		return cli.WithCode(exitFailed, err)
	}
	return c.submit(ctx, j)
}

// launch ships the job with its files and runs it.
func (c *client) launch(ctx context.Context, j *job) (detached bool, _ error) {
	c.stores = multistore.New(os.Getenv).WithProperties(j.forHeddle())
	c.inDefaultFS = c.log != nil || j.own[spec.DefaultFS] != ""
	defer c.stores.Close()
	files := &submit.Shipment{Stores: c.stores}
	defer files.Close()
	request, err := c.request(ctx, j, files)
	if err != nil {
		return false, cli.WithCode(cli.ExitUsage, err)
	}
	for _, warning := range j.warnings() {
		request.Display.Warn(warning)
	}
	return request.Options.Detach, mrjob.Run(ctx, request)
}

func (c *client) submit(ctx context.Context, j *job) error {
	detached, err := c.launch(ctx, j)
	if _, ended := errors.AsType[*submit.EndedError](err); ended || cli.ExitCode(err) == cli.ExitUsage {
		return cli.WithCode(exitFailed, err)
	} else if err != nil {
		return cli.WithCode(exitNotLaunched, err)
	}
	if !detached {
		c.output, err = c.parseData(j.args.Output)
	}
	return err
}

func (c *client) request(ctx context.Context, j *job, files *submit.Shipment) (mrjob.Request, error) {
	if err := c.gather(ctx, j, files); err != nil {
		return mrjob.Request{}, err
	}
	s, options := j.Submission, c.options
	options.Queue = cmp.Or(options.Queue, s.Queue)
	options.Priority = cmp.Or(options.Priority, s.Priority)
	options.Local = options.Local || s.Local && options.Cluster == ""
	options.Detach = options.Detach || j.args.Background
	options.Properties, options.Reducers = nil, nil // the job's settings have them
	arguments, err := streaming.Settings{Stages: j.stages, Shipped: files.Names(), AsHadoop: c.log != nil}.Arguments()
	if err != nil {
		return mrjob.Request{}, err
	}
	job := &mrpb.Job{
		Name:         strings.ToValidUTF8(s.Name, "?"),
		Program:      streaming.ProgramName,
		Arguments:    arguments,
		Recursive:    j.Input.Recursive,
		Properties:   j.forReport(),
		Inputs:       j.args.Inputs,
		NamedInputs:  j.named,
		Output:       j.args.Output,
		Reducers:     new(uint32(j.Reducers)),
		Container:    &heddlev1.Resources{MemoryBytes: s.MemoryBytes, MilliCpus: s.MilliCPUs, Gpus: s.GPUs},
		MapPolicy:    s.MapPolicy,
		ReducePolicy: s.ReducePolicy,
		Tuning:       s.Tuning,
	}
	request := mrjob.Request{
		Job: job, Options: options, Files: files.Files, Sources: slices.Concat(c.sources, files.Sources), SkipDirs: j.Input.SkipDirs,
		Display: display.New(c.stderr, options.Quiet), Stdout: c.stdout, Result: &c.result,
	}
	if c.log != nil {
		request.AsHadoop, request.Display = true, c.log
		if !c.options.Detach {
			request.Stdout = c.log
		}
	}
	return request, nil
}

// gather finds the files to ship. A plain path in an option is on this machine,
// and one in a property is where the job's data would be.
func (c *client) gather(ctx context.Context, j *job, files *submit.Shipment) error {
	err := errors.Join(
		files.AddAll(ctx, j.args.Files, storage.Parse, false),
		files.AddAll(ctx, j.args.Archives, storage.Parse, true),
		files.AddAll(ctx, j.Submission.Files, c.parseData, false),
		files.AddAll(ctx, j.Submission.Archives, c.parseData, true))
	if j.Shuffle.Partitioner == spec.ByRange && !slices.Contains(files.Names(), spec.DefaultRangeFile) {
		item := j.Shuffle.RangeFile + "#" + spec.DefaultRangeFile
		err = errors.Join(err, files.AddAll(ctx, []string{item}, c.parseData, false))
	}
	return err
}

// parseData reads a path as the job's inputs and output are read.
func (c *client) parseData(text string) (storage.Path, error) {
	if c.inDefaultFS {
		return c.stores.ParseHadoop(text)
	}
	return storage.Parse(text)
}

// textOutput keeps stdout for JSON if that is wanted.
func (c *client) textOutput() io.Writer {
	if c.result.Wanted {
		return c.stderr
	}
	return c.stdout
}
