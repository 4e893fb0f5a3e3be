//go:build bench

// Package bench races Heddle against other programs on the same input and cores.
// It needs Linux. The machine should be idle, and only the ratios within one run
// mean anything.
package bench

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/testbed"
)

var (
	rounds = flag.Int("rounds", 3, "how often each contender runs")
	size   = flag.Float64("size", 1, "the fraction of the full input to race on; targets are judged only at 1")
	long   = flag.Bool("long", false, "also run the races that take many minutes or 40 GB of disk")
	chosen = flag.String("peers", "GNU|awk", "a `regexp` for the names of the peers to race, in any case; . is all")
	// JVMs in containers listen on every interface, so this race needs a network of its own, where nothing can be installed.
	frameworks = flag.Bool("frameworks", false, "run TestRaceFrameworks, in a network that has only loopback")
	rowsFile   = flag.String("rows", "", "set by a test that runs itself in a network of its own: the `file` for its rows of the report")
)

// cores is what every contender gets. They inherit any limit that taskset sets.
var cores = runtime.NumCPU()

func TestMain(m *testing.M) {
	flag.Parse()
	if _, err := regexp.Compile(*chosen); err != nil || *size <= 0 || *rounds < 1 {
		fmt.Fprintln(os.Stderr, "-size and -rounds must be above zero, and -peers a regular expression")
		os.Exit(2)
	}
	harness.Patience = time.Hour
	switch {
	case *rowsFile != "":
		testbed.Main(m)
		saveRows()
		return
	case *frameworks:
		testbed.MainAfter(m, installFrameworks)
	default:
		harness.Main(m)
	}
	printReport(os.Stdout)
}

// wanted says whether -peers names a peer.
func wanted(peer string) bool { return regexp.MustCompile("(?i)" + *chosen).MatchString(peer) }

// scaled applies -size to a full count.
func scaled(full int) int { return max(1, int(float64(full)**size)) }

// A contender does the work, and leaves any result at "out". Only run is timed.
// The other functions may be nil.
type contender struct {
	name string
	// A peer takes part only if -peers names it.
	peer bool
	// start is called once, to install it and start its daemons.
	start func()
	// daemons gives the processes that count, with their descendants, besides
	// those that run starts.
	daemons func() []int
	// warmUp asks for a run before those that count.
	warmUp bool
	// prepare comes before each run.
	prepare func()
	run     func()
	// settle waits for the work that a run leaves to the daemons.
	settle func()
	// check fails the test unless the result is right.
	check func()
	// finish undoes prepare.
	finish func()
}

// A lap is what one run took.
type lap struct {
	wall time.Duration
	usage
}

// race runs the contenders in turn, round after round, and adds them to the report.
func race(s *harness.Sandbox, work string, contenders ...contender) standings {
	contenders = slices.DeleteFunc(contenders, func(c contender) bool {
		leftOut := c.peer && !wanted(c.name)
		if leftOut {
			s.T.Logf("%s is left out, since -peers is %q", c.name, *chosen)
		}
		return leftOut
	})
	for _, c := range contenders {
		call(c.start)
		if c.warmUp {
			c.lap(s)
		}
	}
	result := standings{t: s.T, work: work, laps: map[string][]lap{}}
	for round := range *rounds {
		for _, c := range contenders {
			lap := c.lap(s)
			s.T.Logf("round %d: %-44s %9s, %9s of CPU, %s", round+1, c.name, seconds(lap.wall), seconds(lap.cpu), mebibytes(lap.peak))
			result.laps[c.name] = append(result.laps[c.name], lap)
		}
	}
	for _, c := range contenders {
		result.record(c.name)
	}
	return result
}

func (c contender) lap(s *harness.Sandbox) lap {
	must(s.T, os.RemoveAll(s.Path("out")))
	syscall.Sync() // so that nobody pays for another's writes
	call(c.prepare)
	var daemons []int
	if c.daemons != nil {
		daemons = c.daemons()
	}
	var l lap
	l.usage = measure(s.T, daemons, func() {
		start := time.Now()
		c.run()
		l.wall = time.Since(start)
		call(c.settle)
	})
	call(c.check)
	call(c.finish)
	return l
}

func call(step func()) {
	if step != nil {
		step()
	}
}

// checked gives contenders one check, and so makes sure that their results agree.
func checked(check func(), contenders ...contender) []contender {
	for i, c := range contenders {
		contenders[i].check = func() {
			check()
			call(c.check)
		}
	}
	return contenders
}
