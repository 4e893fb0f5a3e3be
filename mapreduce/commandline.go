package mapreduce

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/mrjob"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
)

// A commandLine joins an invocation's flags to those that every job has.
type commandLine struct {
	*invocation
	all     *pflag.FlagSet
	options mrjob.Options
	result  submit.Result
	// shipped is each use of the job's own flags, as it was given.
	shipped []string
}

func newCommandLine(in *invocation) (*commandLine, error) {
	c := &commandLine{invocation: in, all: pflag.NewFlagSet(in.Name, pflag.ContinueOnError)}
	c.all.SetOutput(io.Discard)
	c.all.BoolP("help", "h", false, "show this help")
	c.options.AddFlags(c.all)
	c.options.AddGoFlags(c.all)
	var err error
	in.flags.VisitAll(func(own *flag.Flag) {
		f := pflag.PFlagFromGoFlag(own)
		if c.all.Lookup(f.Name) != nil || c.all.ShorthandLookup(f.Shorthand) != nil {
			err = fmt.Errorf("the job defines the flag --%s, which every job has already: rename it", f.Name)
			return
		}
		f.Value = shippedValue{f.Value, f.Name, c}
		c.all.AddFlag(f)
	})
	// Jobs that write JSON often have a flag of this name, and keep it.
	if c.all.Lookup("json") == nil {
		c.result.AddFlag(c.all)
	}
	return c, err
}

// A shippedValue notes what it is set to. Its String would not do, since a flag
// may be repeated, or keep nothing.
type shippedValue struct {
	pflag.Value
	name string
	line *commandLine
}

func (v shippedValue) Set(text string) error {
	v.line.shipped = append(v.line.shipped, "--"+v.name+"="+text)
	return v.Value.Set(text)
}

// doubleDashes lets long flags take one dash, as users of package flag expect.
func (c *commandLine) doubleDashes(args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			continue
		}
		name, _, hasValue := strings.Cut(strings.TrimLeft(args[i], "-"), "=")
		f := c.all.Lookup(name)
		if f != nil {
			args[i] = "--" + strings.TrimLeft(args[i], "-")
		} else if len(name) == 1 {
			f = c.all.ShorthandLookup(name)
		}
		if f != nil && !hasValue && f.NoOptDefVal == "" {
			i++
		}
	}
	return args
}

// request describes the job, once the flags are parsed.
func (c *commandLine) request(arguments, inputs []string, output string, warn func(string)) (mrjob.Request, error) {
	program, err := c.job(arguments)
	if err != nil {
		return mrjob.Request{}, cli.WithCode(cli.ExitUsage, err)
	}
	options, fixed := c.options, program.fixedReducers()
	switch asked := options.Reducers; {
	case fixed != nil && asked != nil && *asked != *fixed:
		warn(fmt.Sprintf("--reducers is ignored: this job always has %s", cli.Count(*fixed, "reducer")))
	case fixed == nil && asked != nil && (*asked == 0 || *asked > task.MaxReducers):
		return mrjob.Request{}, cli.Usagef("--reducers must be from 1 to %d for this job", task.MaxReducers)
	}
	options.Reducers = cmp.Or(fixed, options.Reducers)

	job := &mrpb.Job{Name: cmp.Or(c.Name, filepath.Base(os.Args[0])), Program: c.Name, Output: output}
	if err := cmp.Or(assignInputs(job, program.inputNames(), inputs), checkDeclared(options.Sides)); err != nil {
		return mrjob.Request{}, cli.WithCode(cli.ExitUsage, err)
	}
	for _, arg := range slices.Concat(c.shipped, []string{"--"}, arguments) {
		job.Arguments = append(job.Arguments, []byte(arg))
	}
	return mrjob.Request{Job: job, Options: options, Result: &c.result}, nil
}

// checkCounts takes the numbers of arguments and of inputs.
func (c Command) checkCounts(arguments, inputs int) error {
	if c.invalid != nil {
		return c.invalid
	}
	if arguments != len(c.Arguments) || inputs < 0 || (inputs == 0) != c.NoInput {
		return fmt.Errorf("want the arguments %s", c.usage())
	}
	return nil
}

// assignInputs gives each named input the paths that follow "name=", and the
// plain input all others.
func assignInputs(job *mrpb.Job, names, args []string) error {
	if name, _, named := strings.Cut(job.GetOutput(), "="); named && name != "" && slices.Contains(names, name) {
		return fmt.Errorf("the last argument, %q, is an input: add OUT after it", job.GetOutput())
	}
	paths := map[string][]string{}
	for _, arg := range args {
		name, path, named := strings.Cut(arg, "=")
		if !named || name == "" || !slices.Contains(names, name) {
			name, path = "", arg
		}
		if !slices.Contains(names, name) {
			return fmt.Errorf("%q does not say which input it is: want %s", arg, strings.Join(spellInputs(names), " "))
		}
		paths[name] = append(paths[name], path)
	}
	for _, name := range names {
		if len(paths[name]) == 0 {
			return fmt.Errorf("%s is missing: want %s", spellInputs([]string{name})[0], strings.Join(spellInputs(names), " "))
		}
		if name != "" {
			job.NamedInputs = append(job.NamedInputs, &mrpb.NamedInput{Name: name, Paths: paths[name]})
		}
	}
	job.Inputs = paths[""]
	return nil
}

func spellInputs(names []string) (spelled []string) {
	for _, name := range names {
		spelled = append(spelled, strings.TrimPrefix(name+"=IN...", "="))
	}
	return spelled
}
