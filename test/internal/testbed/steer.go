package testbed

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

var (
	applicationID = regexp.MustCompile(`application_\d+_\d+`)
	partName      = regexp.MustCompile(`^part-([mr]-)?\d{5}$`)
)

// Puppet returns the path of the program whose tasks tests steer. Its
// ApplicationMaster has the crash points of the build tag "faults".
func Puppet(t testing.TB) string {
	t.Helper()
	return harness.Build(t, "test/internal/testbed/puppet", "faults")
}

// Hold makes tasks of a stage wait as they start: those listed, or else all. A
// reduce task has all its input by then.
func (j *Job) Hold(stage string, tasks ...int) (release func()) { return j.order("hold", stage, tasks) }

// Fail makes tasks fail once nothing holds them.
func (j *Job) Fail(stage string, tasks ...int) (undo func()) { return j.order("fail", stage, tasks) }

// Pair makes the first attempt of each task wait for a second, and both go on together.
func (j *Job) Pair(stage string, tasks ...int) { j.order("pair", stage, tasks) }

func (j *Job) order(verb, stage string, tasks []int) (undo func()) {
	c := j.cluster
	var paths []string
	for _, task := range tasks {
		paths = append(paths, c.Write(j.Path("control", fmt.Sprintf("%s-%s-%d", verb, stage, task)), ""))
	}
	if len(tasks) == 0 {
		paths = append(paths, c.Write(j.Path("control", verb+"-"+stage), ""))
	}
	return func() {
		for _, path := range paths {
			c.Must(os.Remove(path))
		}
	}
}

// An Attempt is one start of a task, as the task itself noted it.
type Attempt struct {
	Task int
	Node *Host
}

// Attempts lists a stage's attempts in the order of their starts.
func (j *Job) Attempts(stage string) (attempts []Attempt) {
	c := j.cluster
	c.T.Helper()
	log := j.Path("control", stage+".log")
	if !c.Exists(log) {
		return nil
	}
	for line := range strings.Lines(c.Read(log)) {
		var task int
		var node string
		_, err := fmt.Sscan(line, &task, &node)
		c.Must(err)
		attempts = append(attempts, Attempt{task, c.Host(node)})
	}
	return attempts
}

// AwaitAttempts waits until a stage has had this many attempts, and returns them.
func (j *Job) AwaitAttempts(stage string, count int) []Attempt {
	j.cluster.T.Helper()
	j.Submitter.Await(fmt.Sprintf("%d %s attempts", count, stage), func() bool { return len(j.Attempts(stage)) >= count })
	return j.Attempts(stage)
}
