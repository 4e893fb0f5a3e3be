package testbed

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

// A Kind is what a job computes.
type Kind string

// The kinds. All but the first write the lines of their input.
const (
	WordCount Kind = "wordcount"
	Sort      Kind = "sort"
	// Scatter sends each line to a reducer chosen by chance, anew in each attempt.
	Scatter Kind = "scatter"
	// Copy has no reducers.
	Copy Kind = "copy"
	// Streaming is Hadoop Streaming, with commands that dawdle and then copy.
	Streaming Kind = "streaming"
	// Pipeline forks, scatters by chance in each stage, keeps a checkpoint, and joins.
	Pipeline Kind = "pipeline"
	// Checkpointed is a chain of three stages, with a checkpoint before the last.
	Checkpointed Kind = "checkpointed"
)

// The stages, as they are named in a job's status and its control folder.
const (
	Map    = "map"
	Reduce = "reduce"
)

// splitSize is the length of each input file, and the most that a map reads.
const splitSize = 16 << 10

// A Job is a run of the puppet program, or of the bundled job of its kind.
type Job struct {
	Name  string
	Kind  Kind
	Input string
	// Out is the output folder, and Key the submit key.
	Out, Key string
	// Bundled runs "heddle mr", whose tasks cannot be steered.
	Bundled bool
	// Submitter is the client that waits for the job.
	Submitter *harness.Command

	cluster *Cluster
	id      string
}

// NewJob writes the input of a job with this many maps.
func (c *Cluster) NewJob(kind Kind, maps int) *Job {
	c.T.Helper()
	j := &Job{Name: fmt.Sprintf("%s-%d", kind, len(c.jobs)+1), Kind: kind, cluster: c}
	j.Out, j.Key = j.Path("out"), j.Name
	c.jobs = append(c.jobs, j)
	random := rand.New(rand.NewPCG(uint64(len(c.jobs)), 0))
	words := rand.NewZipf(random, 1.1, 1, 20_000)
	var input strings.Builder
	for i := range maps {
		var file strings.Builder
		for {
			line := fmt.Sprintf("%08x w%d w%d\tw%d\n", random.Uint32(), words.Uint64(), words.Uint64(), words.Uint64())
			if file.Len()+len(line) > splitSize {
				break
			}
			file.WriteString(line)
		}
		c.Write(j.Path("in", fmt.Sprintf("%05d", i)), file.String())
		input.WriteString(file.String())
	}
	j.Input = input.String()
	c.Must(os.MkdirAll(j.Path("control"), 0o700))
	return j
}

// Path names a file in the job's folder.
func (j *Job) Path(names ...string) string {
	return j.cluster.Path("jobs", j.Name, filepath.Join(names...))
}

// Start submits the job through a client that waits for it. Of two equal flags, the last counts.
func (j *Job) Start(flags ...string) *Job {
	c := j.cluster
	c.T.Helper()
	sandbox, args := c.Sandbox, []string{"mr", string(j.Kind)}
	paths := []string{j.Path("in"), j.Out}
	switch {
	case j.Kind == Streaming:
		const command = "sh -c 'sleep 0.2; cat'"
		paths = []string{"-input", paths[0], "-output", paths[1], "-mapper", command, "-reducer", command}
	case !j.Bundled:
		sandbox = c.WithBinary(Puppet(c.T))
		args = []string{string(j.Kind), "--control", j.Path("control")}
	}
	j.id = ""
	j.Submitter = sandbox.Start(slices.Concat(args, []string{
		"--name", j.Name, "--submit-key", j.Key, "--memory=128MiB", "--speculate=false", "--split-size=" + strconv.Itoa(splitSize) + "B",
	}, flags, paths)...)
	return j
}

// ID waits until the job has been accepted.
func (j *Job) ID() string {
	c := j.cluster
	c.T.Helper()
	if j.id == "" {
		j.Submitter.Await("the job to be accepted", func() bool {
			j.id = applicationID.FindString(j.Submitter.Stderr())
			return j.id != ""
		})
	}
	return j.id
}

// Accepted reports whether ID would return at once.
func (j *Job) Accepted() bool { return applicationID.MatchString(j.Submitter.Stderr()) }

// Status is the job's status now.
func (j *Job) Status() *heddlev1.Application { return j.cluster.App(j.ID()) }

// Master is the node of the job's live ApplicationMaster.
func (j *Job) Master() *Host { return j.cluster.Host(j.Status().GetMasterNode()) }

// Stage picks one stage's account out of a status.
func Stage(app *heddlev1.Application, name string) *heddlev1.StageSummary {
	for _, stage := range app.GetSummary().GetStages() {
		if stage.GetName() == name {
			return stage
		}
	}
	return nil
}

// AwaitDone waits until a stage has this many finished tasks.
func (j *Job) AwaitDone(stage string, tasks int) {
	j.cluster.T.Helper()
	j.cluster.AwaitApp(j.ID(), fmt.Sprintf("%d %s tasks to finish", tasks, stage), func(app *heddlev1.Application) bool {
		return int(Stage(app, stage).GetDone()) == tasks
	})
}

// MustSucceed waits for the client, checks the output, and returns what the client said.
func (j *Job) MustSucceed() string {
	j.cluster.T.Helper()
	said := j.Submitter.MustSucceed().Stderr
	j.CheckOutput()
	return said
}

// CheckOutput compares the output with what plain Go makes of the input.
func (j *Job) CheckOutput() {
	c := j.cluster
	c.T.Helper()
	got, want := slices.Collect(strings.Lines(c.Output(j.Out))), slices.Collect(strings.Lines(j.Input))
	if j.Kind == WordCount {
		counts := map[string]int{}
		for word := range strings.FieldsSeq(j.Input) {
			counts[word]++
		}
		want = nil
		for word, count := range counts {
			want = append(want, fmt.Sprintf("%s\t%d\n", word, count))
		}
	}
	slices.Sort(want)
	if j.Kind != Sort {
		slices.Sort(got)
	}
	if !slices.Equal(got, want) {
		c.T.Fatalf("the output of %s is wrong: it has %d lines, and the right one %d", j.Name, len(got), len(want))
	}
	for _, name := range c.Files(j.Out) {
		if name != "_SUCCESS" && !partName.MatchString(name) {
			c.T.Fatalf("the output of %s has a stray file, %s", j.Name, name)
		}
	}
}
