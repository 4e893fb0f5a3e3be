//go:build mutations

// Package mutations shows that the proofs of safety can fail. It breaks one
// safeguard at a time, through the go command's -overlay so that no file changes,
// and requires each test that claims to guard it to fail, for the right reason.
package mutations

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// An edit replaces text that occurs once in a file.
type edit struct{ file, old, new string }

// A witness is a test, and a pattern for what it must say as it fails.
type witness struct {
	folder, test, says string
	flags              []string
}

func simulated(says string) witness {
	return witness{folder: "resourcemanager/simulation", test: "TestInvariantsHoldUnderFaults", says: says}
}

func faulted(test, says string) witness {
	return witness{folder: "test/faults", test: test, says: says}
}

func chaotic(says string) witness {
	return witness{folder: "test/chaos", test: "TestChaos", says: says, flags: []string{"-faults=15"}}
}

const (
	state     = "resourcemanager/internal/state/"
	consensus = "resourcemanager/internal/consensus/"
)

var noFitCheck = edit{state + "containers.go", "if !node.Used.Plus(added[node]).Fits(node.Offered()) {", "if false {"}

var mutations = []struct {
	name      string
	edits     []edit
	witnesses []witness
}{
	{
		"commit fencing",
		[]edit{{
			state + "ending.go", "(op *statepb.Decide) error {\n\tapp, err := s.liveAttempt(op.GetAttempt())",
			"(op *statepb.Decide) error {\n\tapp, err := s.applications[op.GetAttempt().GetApplication()], error(nil)\n" +
				"if app == nil { err = s.Replaced(op.GetAttempt()) }",
		}},
		[]witness{
			simulated("was allowed to decide"),
			{folder: "test/simulation", test: "TestSeeds", says: "was allowed to decide"},
			faulted("TestAReplacedMasterWakesWhileItsSuccessorCommits/to_give_up", "was not refused"),
		},
	},
	{
		"charging a moved application to its new queue",
		[]edit{{state + "queues.go", "s.moveMeter(app, queueOf(spec))", ""}},
		[]witness{simulated("but its containers add up to")},
	},
	{"the fit check", []edit{noFitCheck}, []witness{simulated("past its capacity")}},
	{
		// With real processes, a sound scheduler all but never puts the check to the test.
		"the fit check and the scheduler's arithmetic",
		[]edit{
			noFitCheck, {
				"resourcemanager/internal/scheduler/nodes.go", "SetNode(description Node) {",
				"SetNode(description Node) { description.Capacity = description.Capacity.Times(2)",
			},
		},
		[]witness{faulted("TestAPausedLeaderComesBackToNoPower", "overfilled"), chaotic("overfilled")},
	},
	{
		"submission idempotence",
		[]edit{{state + "submit.go", "request := s.requests[userKey{op.GetUser(), op.GetRequestId()}]", "var request *statepb.Request"}},
		[]witness{
			simulated("ran twice"),
			faulted("TestAllResourceManagersRestartFromDisk", "a retried submission became"),
			chaotic("not linearizable"),
		},
	},
	{
		"confirmed reads",
		[]edit{
			{"resourcemanager/internal/leader/pipeline.go", "if l.config.Alone && l.state.ClusterID() != 0 {", "if l.state.ClusterID() != 0 {"},
		},
		[]witness{{
			// On waking, the read races with Raft's own stepping down.
			folder: "test/faults", test: "TestAPausedLeaderComesBackToNoPower",
			says: "did not send its caller elsewhere", flags: []string{"-count=12", "-failfast"},
		}},
	},
	{
		"the vote of a member that has lost its data",
		[]edit{{consensus + "standing.go", "return !s.Waiting && position >= s.VoteFrom", "return true"}},
		[]witness{simulated("is elected with")},
	},
	{
		"the wait of a member that has lost its data",
		[]edit{
			{
				consensus + "open.go", "alone, outdated := o.checkAge(ctx, c)", "o.standing.Waiting = o.mayFound; alone, outdated := false, error(nil)",
			},
			{consensus + "rejoin.go", "case theirs.Held > position &&", "case false &&"},
		},
		[]witness{faulted("TestALostDiskErasesNoAcknowledgedWrite", "leads without the acknowledged writes")},
	},
	{
		"map output digests",
		[]edit{
			{"internal/mr/mrpb/names.go", "binary.LittleEndian.PutUint64(term[8:], outputDigest)", ""},
		},
		[]witness{faulted("TestRandomKeysAppearOnceThoughTheirNodeDies", "the output of .* is wrong")},
	},
	{
		"undoing all that is downstream",
		[]edit{{"mrappmaster/internal/job/results.go", "reached[s.index] = true", ""}},
		[]witness{{folder: "test/simulation", test: "TestSeeds", says: "different runs of one task"}},
	},
}

func TestEachMutationIsCaught(t *testing.T) {
	for _, mutation := range mutations {
		t.Run(mutation.name, func(t *testing.T) {
			overlay := writeOverlay(t, mutation.edits)
			for _, w := range mutation.witnesses {
				command := exec.CommandContext(t.Context(), "go", "test", "-count=1",
					"-tags=simulation,integration", "./"+w.folder, "-run", "^"+w.test+"$")
				command.Args, command.Dir = append(command.Args, w.flags...), harness.Root(t)
				// As a variable, the flag also reaches the builds that the test itself makes.
				command.Env = append(os.Environ(), "GOFLAGS="+os.Getenv("GOFLAGS")+" -overlay="+overlay)
				output, err := command.CombinedOutput()
				if said := regexp.MustCompile(".*" + w.says + ".*").Find(output); err == nil || said == nil {
					t.Errorf("%s did not fail with %q:\n%s", w.test, w.says, output)
				} else {
					t.Logf("%s: %.160s", w.test, strings.TrimSpace(string(said)))
				}
			}
		})
	}
}

func writeOverlay(t *testing.T, edits []edit) (path string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for _, e := range edits {
		original, mutant := filepath.Join(harness.Root(t), e.file), filepath.Join(t.TempDir(), "mutant")
		source, err := os.ReadFile(original)
		must(err)
		if count := strings.Count(string(source), e.old); count != 1 {
			t.Fatalf("%s has %q %d times; bring the mutation up to date", e.file, e.old, count)
		}
		must(os.WriteFile(mutant, []byte(strings.Replace(string(source), e.old, e.new, 1)), 0o600))
		overlay.Replace[original] = mutant
	}
	encoded, err := json.Marshal(overlay)
	must(err)
	path = filepath.Join(t.TempDir(), "overlay.json")
	must(os.WriteFile(path, encoded, 0o600))
	return path
}
