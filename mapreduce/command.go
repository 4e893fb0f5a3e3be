package mapreduce

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
)

// A Program is a [Job], a [Pipeline] or a [Command].
type Program interface {
	command() Command
	compile() (*pipeline, error)
}

// A Command is a job that is built from its command line.
type Command struct {
	// Name takes the place of the job's.
	Name string
	// Summary heads the command's help.
	Summary string
	// Arguments name those that come before the inputs and the output.
	Arguments []string
	// NoInput is for a job that reads [Rows].
	NoInput bool
	// Define adds the command's flags, if any, and returns what builds the job
	// once they are parsed. Both run in the client, where an error counts as bad
	// usage, and again in each of the job's processes.
	Define func(flags *flag.FlagSet) Builder

	// inputs are the names of the inputs, if those are known before the flags.
	inputs  []string
	invalid error
}

// A Builder makes a [Job] or a [Pipeline], given a value for each of a [Command]'s Arguments.
type Builder func(arguments []string) (Program, error)

// commandOf is the command of a program that has no flags or arguments. A
// mistake in it is reported when it is run.
func commandOf(name string, program Program) Command {
	c := Command{Name: name, Define: func(*flag.FlagSet) Builder {
		return func([]string) (Program, error) { return program, nil }
	}}
	if p, err := program.compile(); err == nil {
		c.inputs = p.inputNames()
		c.NoInput = len(c.inputs) == 0
	} else {
		c.invalid = fmt.Errorf("the job cannot run: %w", err)
	}
	return c
}

func (c Command) command() Command { return c }

func (Command) compile() (*pipeline, error) {
	return nil, errors.New("a Command must build a Job, not another Command")
}

func (c Command) usage() string {
	paths := []string{"IN...", "OUT"}
	if c.NoInput || len(c.inputs) > 0 {
		paths = append(spellInputs(c.inputs), "OUT")
	}
	return strings.Join(slices.Concat(c.Arguments, paths), " ")
}

// An invocation is one use of a command, with flags of its own.
type invocation struct {
	Command
	flags *flag.FlagSet
	build Builder
}

// invoke defines the command's flags beside those of shared, which may be nil.
func (c Command) invoke(shared *flag.FlagSet) *invocation {
	in := &invocation{Command: c, flags: flag.NewFlagSet(c.Name, flag.ContinueOnError)}
	in.flags.SetOutput(io.Discard)
	if shared != nil {
		shared.VisitAll(func(f *flag.Flag) { in.flags.Var(f.Value, f.Name, f.Usage) })
	}
	if c.Define != nil {
		in.build = c.Define(in.flags)
	}
	return in
}

// job builds the job, once the flags are set.
func (in *invocation) job(arguments []string) (*pipeline, error) {
	if in.build == nil {
		return nil, errors.New("the Command has no Builder")
	}
	program, err := in.build(arguments)
	if err != nil {
		return nil, err
	}
	if program == nil {
		return nil, errors.New("the Command built no Job")
	}
	job, err := program.compile()
	if err == nil && (len(job.inputNames()) == 0) != in.NoInput {
		err = errors.New("a Command sets NoInput if its job reads only Rows, and only then")
	}
	if err != nil {
		return nil, fmt.Errorf("the job cannot run: %w", err)
	}
	return job, nil
}

// load repeats what the client did, from the arguments that it shipped.
func (in *invocation) load(job *mrpb.Job) (task.Program, error) {
	args := make([]string, len(job.GetArguments()))
	for i, arg := range job.GetArguments() {
		args[i] = string(arg)
	}
	if err := in.flags.Parse(args); err != nil {
		return nil, err
	}
	return in.job(in.flags.Args())
}
