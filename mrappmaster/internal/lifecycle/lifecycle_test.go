package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/mrappmaster/internal/job"
	"github.com/heddle/heddle/mrappmaster/internal/journal"
)

// An application has a real output on disk, and the rest in memory.
type application struct {
	t        *testing.T
	dir      string
	records  map[string][]byte
	attempts uint32
	plans    int
	decision *heddlev1.Decision
	finish   *heddlev1.FinishRequest
	waiting  []string

	tableWriter string
	busyClaims  int // claims on the output itself that are yet to be refused
	claimErr    error
	taskFailure string
	published   error // what Publish returns once it has done its work
	refusal     error // of Check
	outages     int   // calls to Publish that are yet to fail

	now          time.Time
	outageLength time.Duration // how long each of those calls takes
}

func newApplication(t *testing.T) *application {
	return &application{t: t, dir: t.TempDir(), records: map[string][]byte{}}
}

func (a *application) out() string { return filepath.Join(a.dir, "out") }

// An attempt is one master's view of it. Its only task writes the attempt's number.
type attempt struct {
	*application
	*commit.Output
	number uint32
}

var errCrash = errors.New("crash")

// run starts a new master, and calls interfere when it reaches a step.
func (a *application) run(step Step, interfere func()) (err error) {
	a.attempts++
	dir, err := storage.Parse(a.out())
	if err != nil {
		a.t.Fatal(err)
	}
	output, err := commit.New(multistore.New(os.Getenv), dir, "application_1_0001", commit.Options{SkipSync: true})
	if err != nil {
		a.t.Fatal(err)
	}
	own := &attempt{a, output, a.attempts}
	defer func() {
		if p := recover(); p == any(errCrash) {
			err = errCrash
		} else if p != nil {
			panic(p)
		}
	}()
	master := &Master{
		Output: a.out(), TableWriter: a.tableWriter, ResourceManager: own, Journal: journal.New(a, own.number), Tasks: own,
		Plan: func(context.Context) (*mrpb.Plan, error) {
			a.plans++
			return &mrpb.Plan{Stages: []*mrpb.Stage{{Output: a.out()}}}, nil
		},
		Check: func(context.Context, *mrpb.Winners) error { return a.refusal },
		Open:  func(string) (Output, error) { return own, nil },
		Now:   func() time.Time { return a.now },
		Sleep: func(_ context.Context, pause time.Duration) error {
			a.now = a.now.Add(pause)
			return nil
		},
		Reached: func(reached Step) {
			if reached == step {
				interfere()
			}
		},
	}
	return master.Run(a.t.Context(), a.decision)
}

func crash() { panic(errCrash) }

func (a *application) runToEnd() {
	a.t.Helper()
	if err := a.run("", nil); err != nil {
		a.t.Fatal(err)
	}
}

func (a *application) PutRecord(_ context.Context, name string, data []byte) error {
	a.records[name] = data
	return nil
}

func (a *application) Record(_ context.Context, name string) ([]byte, error) {
	return a.records[name], nil
}

func (a *application) Records(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(a.records)), nil
}

func (a *attempt) fenced() error {
	if a.number != a.attempts {
		return api.ErrReplaced
	}
	return nil
}

func (a *attempt) Claim(_ context.Context, name string) error {
	if name == a.out() && a.busyClaims > 0 {
		a.busyClaims--
		return api.ErrClaimed
	}
	return errors.Join(a.fenced(), a.claimErr)
}

func (a *attempt) Report(summary *heddlev1.Summary) {
	a.waiting = append(a.waiting, summary.GetWaiting())
}

func (a *attempt) Decide(_ context.Context, proposal *heddlev1.Decision) (*heddlev1.Decision, error) {
	if a.fenced() == nil && a.decision == nil {
		a.decision = proposal
	}
	return a.decision, a.fenced()
}

func (a *attempt) Finish(_ context.Context, outcome *heddlev1.FinishRequest) error {
	if a.fenced() == nil {
		a.finish = outcome
	}
	return a.fenced()
}

func (a *attempt) Publish(ctx context.Context, files []commit.File) error {
	if a.outages > 0 {
		a.outages--
		a.now = a.now.Add(a.outageLength)
		return errors.New("connection refused")
	}
	return errors.Join(a.Output.Publish(ctx, files), a.published)
}

func (a *attempt) Prepare(*mrpb.Plan, []*mrpb.FinishedTask) {}

func (a *attempt) Run(ctx context.Context) (*job.Outcome, error) {
	task := a.Attempt(fmt.Sprint("task-", a.number))
	w, err := task.Create(ctx, "part")
	if err != nil {
		return nil, err
	}
	fmt.Fprint(w, a.number)
	files, err := task.Finish()
	if err != nil {
		return nil, err
	}
	return &job.Outcome{Failure: a.taskFailure, Summary: &heddlev1.Summary{Progress: 1}, Outputs: []*mrpb.OutputFiles{
		{Output: a.out(), Files: []*mrpb.PendingFile{{Name: []byte(files[0].Name), Size: files[0].Size, Handle: files[0].Handle}}},
	}}, nil
}

// tree lists everything beside and in the output, with the files' content.
func (a *application) tree() string {
	var entries []string
	err := fs.WalkDir(os.DirFS(a.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if strings.HasPrefix(name, "out/.files-") { // The output's fingerprint.
			return err
		}
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(filepath.Join(a.dir, name))
			name += "=" + string(content)
		}
		entries = append(entries, name)
		return err
	})
	if err != nil {
		a.t.Fatal(err)
	}
	return strings.Join(entries[1:], " ")
}

func (a *application) expectSuccess(writer int) {
	a.t.Helper()
	if !a.finish.GetSucceeded() || a.finish.GetSummary().GetProgress() != 1 {
		a.t.Errorf("the application ended with %v", a.finish)
	}
	if got, want := a.tree(), fmt.Sprint("out out/_SUCCESS= out/part=", writer); got != want {
		a.t.Errorf("the disk holds %q, want %q", got, want)
	}
}

func (a *application) expectFailure(cause, tree string) {
	a.t.Helper()
	if a.finish == nil || a.finish.GetSucceeded() || !strings.Contains(a.finish.GetDiagnostics(), cause) {
		a.t.Errorf("the application ended with %v, want a failure for %q", a.finish, cause)
	}
	if got := a.tree(); got != tree {
		a.t.Errorf("the disk holds %q, want %q", got, tree)
	}
}

// writers says whose files are published if the first master is lost at a step.
var writers = map[Step]int{Claimed: 2, Planned: 2, Begun: 2, Ran: 2, Listed: 1, Committed: 1, Published: 1}

func TestCrashAtEachStep(t *testing.T) {
	for step, writer := range writers {
		t.Run(string(step), func(t *testing.T) {
			a := newApplication(t)
			if err := a.run(step, crash); !errors.Is(err, errCrash) {
				t.Fatal(err)
			}
			if _, err := os.Stat(a.out()); (err == nil) != (step == Published) {
				t.Errorf("after the crash the disk holds %q", a.tree())
			}
			a.runToEnd()
			a.expectSuccess(writer)
			if a.plans != 1 {
				t.Errorf("the job was planned %d times", a.plans)
			}
		})
	}
}

func TestReplacedMasterWakesAtEachStepAndHarmsNothing(t *testing.T) {
	for step, writer := range writers {
		for _, taskFailure := range []string{"", "the old master's tasks failed"} {
			if taskFailure != "" && step != Begun {
				continue
			}
			t.Run(string(step), func(t *testing.T) {
				a := newApplication(t)
				// The successor is about to publish when the old master goes on.
				_ = a.run(step, func() {
					if err := a.run(Committed, crash); !errors.Is(err, errCrash) {
						t.Fatal(err)
					}
					a.taskFailure = taskFailure
				})
				if a.finish != nil {
					t.Fatalf("the replaced master ended the application: %v", a.finish)
				}
				a.runToEnd()
				a.expectSuccess(writer)
			})
		}
	}
}

func TestFailedJobLeavesNothing(t *testing.T) {
	for _, step := range []Step{"", Aborted, Discarded} {
		a := newApplication(t)
		a.taskFailure = "boom"
		if errors.Is(a.run(step, crash), errCrash) {
			a.runToEnd()
		}
		a.expectFailure("boom", "")
	}
}

func TestCleanupAfterAKill(t *testing.T) {
	for _, step := range []Step{Claimed, Begun, Listed} {
		a := newApplication(t)
		_ = a.run(step, crash)
		a.decision = &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_ABORT, Diagnostics: "killed"}
		a.runToEnd()
		a.expectFailure("killed", "")
	}
}

func TestOutputOfOthersIsLeftAlone(t *testing.T) {
	for step, cause := range map[Step]string{"": "already exists", Committed: "created by something else"} {
		a := newApplication(t)
		occupy := func() {
			if err := os.WriteFile(a.out(), []byte("theirs"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if step == "" {
			occupy()
		}
		if err := a.run(step, occupy); err != nil {
			t.Fatal(err)
		}
		a.expectFailure(cause, "out=theirs")
	}

	a := newApplication(t)
	a.claimErr = api.ErrClaimed
	a.runToEnd()
	a.expectFailure("another job is writing", "")
}

func TestStoreOutageWhilePublishing(t *testing.T) {
	a := newApplication(t)
	a.outages = 50
	a.runToEnd()
	a.expectSuccess(1)
	if !strings.Contains(a.waiting[0], "connection refused") || a.waiting[len(a.waiting)-1] != "" {
		t.Errorf("meanwhile it said that it waited for %q", a.waiting)
	}

	a = newApplication(t)
	a.outages = 1 << 30
	a.runToEnd()
	if a.finish.GetSucceeded() || !strings.Contains(a.finish.GetDiagnostics(), "connection refused") || !strings.Contains(a.tree(), "=1") {
		t.Errorf("the application ended with %v, and the disk holds %q", a.finish, a.tree())
	}
}

func TestTheTimeThatAStoreHangsCountsTowardTheDeadline(t *testing.T) {
	a := newApplication(t)
	a.outages, a.outageLength = 100, 4*time.Minute
	a.runToEnd()
	if a.finish.GetSucceeded() || a.outages != 97 || !strings.Contains(a.finish.GetDiagnostics(), "heddle fs recover "+a.out()) {
		t.Errorf("after %d tries the application ended with %v", 100-a.outages, a.finish)
	}
}

func TestDamagedRecordCostsOnlyItsWork(t *testing.T) {
	for _, damage := range []string{"", "\xff"} {
		a := newApplication(t)
		_ = a.run(Listed, crash)
		a.records["winners-0000000001"], a.records["finished-0000000001-0000000001"] = []byte(damage), []byte(damage)
		a.runToEnd()
		a.expectSuccess(2)
	}
}

func TestDamagedPlanFailsTheJobAtOnce(t *testing.T) {
	a := newApplication(t)
	_ = a.run(Begun, crash)
	a.records["plan-0000000001"] = []byte("\xff")
	a.runToEnd()
	a.expectFailure("record plan-0000000001 is damaged", "")
	if len(a.waiting) > 0 {
		t.Errorf("it waited for %q", a.waiting)
	}
}

func TestATablesWriterRunsAndThenWaitsItsTurnToCommit(t *testing.T) {
	a := newApplication(t)
	a.tableWriter, a.busyClaims = "application_1_0001", 3
	var beforeCommit int
	if err := a.run(Listed, func() { beforeCommit = a.busyClaims }); err != nil {
		t.Fatal(err)
	}
	if beforeCommit != 3 || a.busyClaims != 0 || !a.finish.GetSucceeded() || !strings.Contains(a.waiting[0], "its turn") {
		t.Errorf("%d refusals were left for the commit, and the job waited for %q and ended as %v", beforeCommit, a.waiting, a.finish)
	}
}

func TestAFailureAfterTheOutputIsWholeIsANotice(t *testing.T) {
	a := newApplication(t)
	a.published = errors.Join(commit.ErrPublished, fs.ErrPermission)
	a.runToEnd()
	if !a.finish.GetSucceeded() || len(a.finish.GetSummary().GetNotices()) != 1 {
		t.Errorf("the job ended with %v", a.finish)
	}
}

func TestATableIsLeftAsItWasWhenItsCommitCannotBeMade(t *testing.T) {
	for _, spoil := range []func(*application){
		func(a *application) { a.refusal = commit.ErrNotReplaceable },
		func(a *application) { a.outages = 1 << 20 },
	} {
		a := newApplication(t)
		a.tableWriter = "application_1_0001"
		spoil(a)
		a.runToEnd()
		if left, err := os.ReadDir(a.dir); a.finish.GetSucceeded() || len(left) > 0 || err != nil {
			t.Errorf("the job ended with %v, and left %v: %v", a.finish, left, err)
		}
	}
}
