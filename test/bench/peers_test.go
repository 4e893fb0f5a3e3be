//go:build bench

package bench

import (
	"fmt"
	"os/exec"
	"slices"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// The peers' names, which -peers chooses among.
const (
	gnuSort      = "GNU sort"
	awk          = "awk"
	duckDB       = "DuckDB"
	clickHouse   = "ClickHouse"
	polars       = "Polars"
	spark        = "warm Spark"
	hadoopLocal  = "Hadoop's local runner"
	hadoopOnYARN = "Hadoop on YARN"
)

// tool is a program of the machine's own.
func tool(s *harness.Sandbox, name, program string, args ...string) contender {
	return contender{name: name, peer: true, run: func() { s.WithBinary(program).WithEnv("LC_ALL=C").MustRun(args...) }}
}

// runIn runs a peer's command in the sandbox.
func runIn(s *harness.Sandbox, command *exec.Cmd) {
	s.WithBinary(command.Path).MustRun(command.Args[1:]...)
}

const hadoopWordCount = "org.apache.hadoop.examples.WordCount" // It has a combiner.

// A hadoopJob is a main class that takes Hadoop's generic options.
type hadoopJob struct {
	class           string
	args            []string
	bytes, reducers int
	// swell is the room in the sort buffer that a byte of input needs.
	swell float64
}

// Hadoop keeps 16 bytes beside each record, so short ones swell most.
const linesSwell, wordsSwell = 1.5, 4

// arguments size the job to its input: whole waves of few maps, each with a
// buffer that sorts a split in one spill, and no larger, since the JVM clears it.
func (j hadoopJob) arguments() []string {
	const smallestSplit, largestBuffer = 256 << 10, 512 << 20
	waves := int(float64(j.bytes)*j.swell)/(cores*largestBuffer) + 1
	split := max(smallestSplit, j.bytes/(waves*cores)+1)
	return slices.Concat([]string{
		j.class,
		fmt.Sprint("-Dmapreduce.input.fileinputformat.split.minsize=", split),
		fmt.Sprint("-Dmapreduce.input.fileinputformat.split.maxsize=", split),
		fmt.Sprint("-Dmapreduce.task.io.sort.mb=", int(float64(split)*j.swell)>>20+1),
		fmt.Sprint("-Dmapreduce.job.reduces=", j.reducers),
	}, j.args)
}

func (j hadoopJob) local(s *harness.Sandbox, name string) contender {
	var runner peers.LocalRunner
	return contender{
		name: name, peer: true,
		start: func() {
			var err error
			runner, err = peers.NewLocalRunner(s.T.Context(), s.Path("hadoop"), cores)
			must(s.T, err)
		},
		run: func() { runIn(s, runner.Command(s.T.Context(), j.arguments()...)) },
	}
}

func (j hadoopJob) onYARN(s *harness.Sandbox) contender {
	// There is room for the ApplicationMaster and a task a core.
	return onYARN(s, hadoopOnYARN, (cores+1)*peers.TaskMebibytes, func(yarn *peers.YARN) {
		runIn(s, yarn.Command(s.T.Context(), j.arguments()...))
	})
}

// onYARN is work for a ResourceManager and a NodeManager that are up beforehand.
func onYARN(s *harness.Sandbox, name string, nodeMebibytes int, run func(*peers.YARN)) contender {
	var yarn *peers.YARN
	return contender{
		name: name, peer: true, warmUp: true,
		start:   func() { yarn = startYARN(s, nodeMebibytes) },
		daemons: func() []int { return []int{yarn.ResourceManagerPid(), yarn.NodeManagerPid()} },
		run:     func() { run(yarn) },
		// An ApplicationMaster lingers for five seconds after its job.
		settle: func() { must(s.T, yarn.AwaitIdle(s.T.Context())) },
	}
}

func startYARN(s *harness.Sandbox, nodeMebibytes int) *peers.YARN {
	yarn, err := peers.StartYARN(s.T.Context(), s.Path("yarn"), cores, nodeMebibytes)
	must(s.T, err)
	s.T.Cleanup(yarn.Close)
	return yarn
}
