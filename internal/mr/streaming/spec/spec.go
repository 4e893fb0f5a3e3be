package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/mr/task"
)

// A Spec is everything that a job's properties decide.
type Spec struct {
	Properties Properties
	Input      Input
	Mapper     Step
	Combiner   Step
	Reducer    Step
	Reducers   int
	Shuffle    Shuffle
	Output     Output
	Process    Process
	Submission Submission

	Findings
	// Ignored names the Hadoop settings that have no effect on this job.
	Ignored []string
}

// A Step is a mapper, combiner or reducer.
type Step struct {
	Kind    Kind
	Command string
	// In and Out are the command's stdin and stdout.
	In, Out Wire
}

// Kind says what does a step's work.
type Kind int

// The kinds of step.
const (
	Identity Kind = iota
	Command
	Aggregate
)

// A Wire is how records are spelled as lines.
type Wire struct {
	Separator []byte
	// KeyFields is how many fields of an output line make its key.
	KeyFields int
	// KeyOnly records have no value, not even an empty one.
	KeyOnly bool
	// ValueOnly input leaves the key out.
	ValueOnly bool
}

// Process is how commands are started and judged.
type Process struct {
	TolerateExit   bool
	ReporterPrefix string
	// TruncateAt, unless negative, cuts properties exported as variables.
	TruncateAt int
	// MapEnv and ReduceEnv hold NAME=VALUE entries, whose $NAMEs a task expands.
	MapEnv, ReduceEnv []string
}

// New reads a job's properties. The job must not run if there are Refusals.
func New(props Properties) *Spec {
	s := &Spec{Properties: props}
	r := &reader{props: props, asked: map[string]bool{User: true}, Findings: &s.Findings}
	s.Input = readInput(r)
	s.readSteps(r)
	if s.Input.Records == RawBytes && s.Mapper.Kind == Identity {
		r.refusef("the input format raw needs a mapper, since a file's bytes are no records")
	}
	if s.Reducers > 0 {
		s.Shuffle = readShuffle(r, s.OffsetKeys(), s.Reducers)
	}
	s.Output = readOutput(r)
	if s.Output.InputNames > 0 && s.Reducers == 0 && s.Input.Splitting != BySize {
		r.refusef("%s needs one map for each file, which %s does not give", trailingLegs, s.Input.Class)
	}
	s.Process = readProcess(r)
	s.Submission = readSubmission(r.leniently(), s.Reducers > 0)
	refuseUnsupported(r)
	s.Ignored = r.unread()
	return s
}

// OffsetKeys reports whether the map's output keys are line offsets, which
// Hadoop treats as numbers.
func (s *Spec) OffsetKeys() bool { return s.Mapper.Kind == Identity && s.Input.Records == Lines }

// Valueless reports whether the records that leave a step, which is the reducer
// or the mapper, have no value, not even an empty one.
func (s *Spec) Valueless(step Step) bool {
	if step.Kind == Identity {
		step = s.Mapper
	}
	if step.Kind == Identity {
		return s.Input.Records.IsTable() && s.Combiner.Kind == Identity
	}
	return step.Kind == Command && step.Out.KeyOnly
}

func (s *Spec) readSteps(r *reader) {
	s.Reducers = int(r.long(Reducers, 1, 0, task.MaxReducers))
	s.Mapper = readStep(r, "mapper", mapperCommand, "IdentityMapper")
	s.Mapper.In, s.Mapper.Out = readWires(r, "map")
	if s.Input.Records.IsTable() {
		s.Mapper.In.KeyOnly = true
	} else {
		s.Mapper.In.ValueOnly = r.boolean("stream.map.input.ignoreKey", s.Input.Class == "TextInputFormat")
	}
	if s.Mapper.In.ValueOnly && s.Mapper.In.KeyOnly {
		r.refusef("keyonlytext as the mapper's input, with keys ignored, would send it nothing; set only stream.map.output and stream.reduce.*")
	}

	s.Combiner = readStep(r, "combiner", combinerCommand, "IdentityReducer")
	switch command := r.text(reducerCommand, ""); {
	case command == "NONE":
		s.Reducers = 0
	case hadoopClass(command) == "ValueAggregatorReducer":
		s.Reducer.Kind = Aggregate
	case strings.EqualFold(command, "aggregate"):
		s.Reducer.Kind, s.Combiner = Aggregate, Step{Kind: Aggregate}
	default:
		s.Reducer = readStep(r, "reducer", reducerCommand, "IdentityReducer")
	}
	s.Reducer.In, s.Reducer.Out = readWires(r, "reduce")
	s.Combiner.In, s.Combiner.Out = s.Reducer.In, s.Reducer.Out
	if s.Reducers == 0 {
		s.Combiner, s.Reducer = Step{}, Step{}
	}
}

func readStep(r *reader, role, name, identityClass string) Step {
	command := r.text(name, identityClass)
	switch {
	case r.isEmpty(name) || strings.TrimSpace(command) == "":
		r.refusef("the %s is empty", role)
	case hadoopClass(command) == identityClass:
		return Step{Kind: Identity}
	case regexp.MustCompile(`^([a-z]\w*\.){2,}[A-Z][\w$]*[a-z][\w$]*$`).MatchString(command):
		r.refusef("the %s %q is a Java class that Heddle has no equal for; if it is a program, write ./%[2]s", role, command)
	}
	return Step{Kind: Command, Command: command}
}

func readWires(r *reader, stage string) (in, out Wire) {
	wire := func(name string) Wire {
		id := strings.ToLower(r.word(name, "text"))
		switch id {
		case "text", "keyonlytext":
		case "typedbytes", "rawbytes":
			r.refusef("%s=%q (-io) is not supported; Heddle has text and keyonlytext", name, id)
		default:
			r.warnf("%s=%q (-io) is unknown, and means text", name, id)
		}
		return Wire{Separator: r.separator(name + ".field.separator"), KeyOnly: id == "keyonlytext"}
	}
	in, out = wire("stream."+stage+".input"), wire("stream."+stage+".output")
	out.KeyFields = r.leniently().integer("stream.num."+stage+".output.key.fields", 1, 1)
	return in, out
}

func readProcess(r *reader) Process {
	shared := r.text("mapred.child.env", "")
	return Process{
		TolerateExit:   !r.boolean("stream.non.zero.exit.is.failure", true),
		ReporterPrefix: r.text("stream.stderr.reporter.prefix", "reporter:"),
		TruncateAt:     r.leniently().integer("stream.jobconf.truncate.limit", -1, -1),
		MapEnv:         readEnv(r, "mapreduce.map.env", shared),
		ReduceEnv:      readEnv(r, "mapreduce.reduce.env", shared),
	}
}

// readEnv reads "A=1,B=2" from a property, and one more variable from each
// property below it. A comma that no NAME= follows is part of a value.
func readEnv(r *reader, name, otherwise string) (env []string) {
	for _, item := range splitList(r.text(name, otherwise)) {
		if strings.Contains(item, "=") {
			env = append(env, strings.TrimSpace(item))
		} else if len(env) > 0 {
			env[len(env)-1] += "," + item
		}
	}
	listed := len(env)
	for property := range r.props {
		if variable, ok := strings.CutPrefix(property, name+"."); ok {
			env = append(env, variable+"="+r.text(property, ""))
		}
	}
	slices.Sort(env[listed:])
	return env
}

// refuseUnsupported names the settings that would change a job's result.
func refuseUnsupported(r *reader) {
	for _, name := range []string{
		"mapred.combiner.class", "mapred.map.runner.class", "mapred.mapper.class", "mapred.reducer.class",
		"mapred.output.committer.class", "mapreduce.input.pathFilter.class", "mapreduce.job.combine.class",
		"mapreduce.job.inputformat.class", "mapreduce.job.map.class", "mapreduce.job.outputformat.class",
		"mapreduce.job.reduce.class", "stream.io.identifier.resolver.class", recordReaderClass,
	} {
		if class := r.word(name, ""); class != "" && hadoopClass(class) != "FileOutputCommitter" {
			r.refusef("%s=%q asks for a Java class, which Heddle cannot run", name, class)
		}
	}
	for _, name := range []string{"mapreduce.map.skip.maxrecords", "mapreduce.reduce.skip.maxgroups"} {
		if r.word(name, "0") != "0" {
			r.refusef("%s: skipping bad records is not supported; let the command skip them", name)
		}
	}
	if name := "mapreduce.job.encrypted-intermediate-data"; r.boolean(name, false) {
		r.refusef("%s is not supported: the shuffle is encrypted on the network, but not on the nodes' disks", name)
	}
}
