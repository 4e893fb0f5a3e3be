package yarnmaster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/wake"
	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
)

const application = "application_1767225600000_0001"

// A cluster grants whatever is asked for.
// It has no leader until elected is closed, if that is set, nor for the first outages calls of Decide and of Finish.
type cluster struct {
	welcome *heddlev1.MasterWelcome
	ready   chan struct{}
	done    chan struct{}
	elected chan struct{}

	mu                  sync.Mutex
	events              []*heddlev1.MasterEvent
	granted             uint64
	summary             *heddlev1.Summary
	outages             int
	decisions, finishes int
	decision            *heddlev1.Decision
	outcome             *heddlev1.FinishRequest
	records             map[string][]byte
}

func newCluster() *cluster {
	room := &heddlev1.Resources{MemoryBytes: 8 << 30, MilliCpus: 8000}
	return &cluster{
		welcome: &heddlev1.MasterWelcome{Headroom: &heddlev1.Headroom{Available: room, LargestContainer: room}},
		ready:   make(chan struct{}, 1), done: make(chan struct{}), records: map[string][]byte{},
	}
}

func (c *cluster) Welcome() *heddlev1.MasterWelcome { return c.welcome }
func (c *cluster) Ready() <-chan struct{}           { return c.ready }
func (c *cluster) Done() <-chan struct{}            { return c.done }
func (*cluster) Err() error                         { return api.ErrReplaced }
func (*cluster) FollowHeadroom()                    {}
func (*cluster) Exclude([]string)                   {}
func (*cluster) Release(uint64)                     {}

func (*cluster) HasStarted(context.Context, *heddlev1.Container) (bool, error) { return true, nil }
func (*cluster) PutReport(context.Context, *heddlev1.Report) error             { return nil }

func (c *cluster) Take() (events []*heddlev1.MasterEvent) {
	c.mu.Lock()
	defer c.mu.Unlock()
	events, c.events = c.events, nil
	return events
}

// Request grants one container at a time, so that a reply has to wait for several events.
func (c *cluster) Request(requests []*heddlev1.ContainerRequest, _ []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(requests) > 0 {
		c.granted++
		c.events = append(c.events, &heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Granted{Granted: &heddlev1.Grant{
			Container: &heddlev1.Container{Id: c.granted, ApplicationId: application, RequestId: requests[0].GetId()},
		}}})
		wake.Up(c.ready)
	}
}

func (c *cluster) Report(summary *heddlev1.Summary) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.summary = summary
}

func (c *cluster) Decide(ctx context.Context, proposal *heddlev1.Decision) (*heddlev1.Decision, error) {
	if c.elected != nil {
		select {
		case <-c.elected:
		case <-ctx.Done():
			return nil, api.ErrNoLeader
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.decisions++
	if c.decisions <= c.outages {
		return nil, api.ErrNoLeader
	}
	c.decision = proposal
	return proposal, nil
}

func (c *cluster) Finish(_ context.Context, outcome *heddlev1.FinishRequest) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finishes++
	if c.finishes <= c.outages {
		return api.ErrNoLeader
	}
	c.outcome = outcome
	return nil
}

func (c *cluster) PutRecord(_ context.Context, name string, data []byte) error {
	c.records[name] = data
	return nil
}

func (c *cluster) Record(_ context.Context, name string) ([]byte, error) {
	if c.records[name] == nil {
		return nil, api.ErrNotFound
	}
	return c.records[name], nil
}

func (c *cluster) seen() (*heddlev1.Summary, *heddlev1.Decision, *heddlev1.FinishRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.summary, c.decision, c.outcome
}

// A java is a shell that the attempt supervises, while the test makes its calls.
type java struct {
	t       *testing.T
	command *exec.Cmd
	pid     int
	stdin   io.Closer
	address string
	token   token.Token
	result  func() error
}

func (j *java) Command() *exec.Cmd { return j.command }
func (*java) StderrTail() string   { return "java.lang.OutOfMemoryError" }

// start returns once the shell has run its setup. It then lives until its stdin is closed.
func start(t *testing.T, c *cluster, setup string, changes ...func(*attempt)) *java {
	t.Helper()
	j := &java{t: t, command: exec.Command("sh", "-c", setup+"\necho $$; read line; exit 3")}
	stdin, err := j.command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := j.command.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	a := newAttempt(&heddlev1.Container{ApplicationId: application, Attempt: 1}, c, c)
	a.dir, a.timeouts.hold, j.stdin = t.TempDir(), time.Minute, stdin
	a.page = newPageProxy("a:9000", application)
	prepared, result := make(chan struct{}), make(chan error, 1)
	a.prepare = func(_ context.Context, scheduler string, own token.Token) (script, error) {
		j.address, j.token = scheduler, own
		close(prepared)
		return j, nil
	}
	for _, change := range changes {
		change(a)
	}
	go func() { result <- a.run(t.Context()) }()
	j.result = sync.OnceValue(func() error { return <-result })
	t.Cleanup(func() { _ = j.result() })
	<-prepared
	_, _ = fmt.Fscan(stdout, &j.pid) // It fails if the shell has been stopped already.
	return j
}

func (j *java) call(method string, request, response proto.Message) error {
	client := ipc.NewClient(yarn.MasterProtocol, []string{j.address},
		ipc.Credentials{Token: &j.token, Protections: []sasl.Protection{sasl.Privacy}}, time.Minute)
	defer client.Close()
	return client.Call(j.t.Context(), method, request, response)
}

func (j *java) register() {
	j.t.Helper()
	request := &yarnpb.RegisterApplicationMasterRequest{Host: new("a"), RpcPort: new(int32(-1)), TrackingUrl: new("https://a:4040")}
	if err := j.call("registerApplicationMaster", request, new(yarnpb.RegisterApplicationMasterResponse)); err != nil {
		j.t.Fatal(err)
	}
}

func (j *java) unregister(final yarnpb.FinalApplicationStatus, diagnostics string) bool {
	j.t.Helper()
	request := &yarnpb.FinishApplicationMasterRequest{FinalApplicationStatus: &final, Diagnostics: &diagnostics}
	response := new(yarnpb.FinishApplicationMasterResponse)
	if err := j.call("finishApplicationMaster", request, response); err != nil {
		j.t.Fatal(err)
	}
	return response.GetIsUnregistered()
}

func (j *java) exit() error {
	j.stdin.Close()
	return j.result()
}

func wantFailure(t *testing.T, err error, texts ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(err.Error(), text) }) {
		t.Errorf("got %v, want an error with %q", err, texts)
	}
}

func TestGrantsComeInTheReplyToTheirAsk(t *testing.T) {
	c := newCluster()
	j := start(t, c, "")
	if summary, _, _ := c.seen(); summary.GetEndpoint() != nil || !strings.Contains(summary.GetWaiting(), "register") {
		t.Errorf("before Java registers, the summary is %v", summary)
	}
	j.register()
	request := &yarnpb.AllocateRequest{
		Progress: new(float32(0.5)), Ask: []*yarnpb.ResourceRequest{{ResourceName: new("*"), NumContainers: new(int32(3))}},
	}
	response := new(yarnpb.AllocateResponse)
	if err := j.call("allocate", request, response); err != nil || len(response.GetAllocatedContainers()) != 3 {
		t.Errorf("got %v, %v", response, err)
	}
	request = &yarnpb.AllocateRequest{ResponseId: new(int32(1)), Progress: new(float32(math.NaN()))}
	if err := j.call("allocate", request, response); err != nil {
		t.Error(err)
	}
	want := &heddlev1.Summary{Progress: 0.5, Endpoint: &heddlev1.Endpoint{Host: "a", Url: "https://a:4040"}}
	if summary, _, _ := c.seen(); !proto.Equal(summary, want) {
		t.Errorf("the summary is %v", summary)
	}
	request = &yarnpb.AllocateRequest{ResponseId: new(int32(2)), SchedulingRequests: []*yarnpb.Unread{{}}}
	wantFailure(t, j.call("allocate", request, response), "scheduling requests")
	if summary, _, _ := c.seen(); len(summary.GetNotices()) != 1 {
		t.Errorf("the user is told %q", summary.GetNotices())
	}
}

func TestOnlyItsOwnTokenIsTaken(t *testing.T) {
	j, other := start(t, newCluster(), ""), start(t, newCluster(), "")
	other.address = j.address
	err := other.call("registerApplicationMaster", new(yarnpb.RegisterApplicationMasterRequest), new(yarnpb.RegisterApplicationMasterResponse))
	wantFailure(t, err, "not accepted")
	j.register()
}

func TestFinalStatusIsRecordedBeforeJavaIsTold(t *testing.T) {
	for final, want := range map[yarnpb.FinalApplicationStatus]string{
		yarnpb.FinalApplicationStatus_APP_SUCCEEDED: "",
		yarnpb.FinalApplicationStatus_APP_FAILED:    "status FAILED",
		yarnpb.FinalApplicationStatus_APP_KILLED:    "status KILLED",
		yarnpb.FinalApplicationStatus_APP_UNDEFINED: "status UNDEFINED",
		yarnpb.FinalApplicationStatus_APP_ENDED:     "",
	} {
		c := newCluster()
		c.outages = 1
		j := start(t, c, "")
		j.register()
		if !j.unregister(final, "") || !j.unregister(yarnpb.FinalApplicationStatus_APP_SUCCEEDED, "") {
			t.Errorf("%v: Java is not unregistered", final)
		}
		if _, decision, outcome := c.seen(); (decision.GetVerdict() == heddlev1.Verdict_VERDICT_COMMIT) != (want == "") ||
			decision.GetKilled() != (final == yarnpb.FinalApplicationStatus_APP_KILLED) || decision.GetRecord() == "" || outcome != nil {
			t.Errorf("%v: while Java cleans up, there are %v and %v", final, decision, outcome)
		}
		if err := j.exit(); err != nil {
			t.Error(err)
		}
		if _, _, outcome := c.seen(); outcome == nil || outcome.GetSucceeded() != (want == "") ||
			!strings.HasSuffix(outcome.GetDiagnostics(), want) {
			t.Errorf("%v became %v", final, outcome)
		}
	}
}

func TestFinalStatusOutlivesJavaThatDoesNotWaitForALeader(t *testing.T) {
	c := newCluster()
	c.elected = make(chan struct{})
	j := start(t, c, "", func(a *attempt) { a.timeouts.decide = time.Millisecond })
	j.register()
	if j.unregister(yarnpb.FinalApplicationStatus_APP_SUCCEEDED, "") {
		t.Error("Java is unregistered before its status is recorded")
	}
	j.stdin.Close()
	for syscall.Kill(j.pid, 0) == nil {
		time.Sleep(time.Millisecond)
	}
	close(c.elected)
	err := j.result()
	if _, _, outcome := c.seen(); err != nil || !outcome.GetSucceeded() {
		t.Errorf("got %v, %v", outcome, err)
	}
}

func TestSessionThatEndsKeepsItsStatusAndItsAccount(t *testing.T) {
	c := newCluster()
	j := start(t, c, "")
	j.register()
	j.unregister(yarnpb.FinalApplicationStatus_APP_ENDED, "failedDAGs=1")
	err := j.exit()
	_, decision, outcome := c.seen()
	final := yarnterms.FinalStatus(&heddlev1.Application{Front: yarn.Front, Decision: decision})
	if err != nil || final != "ENDED" || !slices.Contains(outcome.GetSummary().GetNotices(), "failedDAGs=1") {
		t.Errorf("got %s, %v, %v", final, outcome, err)
	}
}

func TestMapReduceJobThatFailed(t *testing.T) {
	for address, wantRecord := range map[string]bool{"a:8032": true, "": false} {
		c, dir := newCluster(), t.TempDir()
		history := filepath.Join(dir, historyFolder, "alice")
		if err := errors.Join(
			os.WriteFile(filepath.Join(dir, "job.xml"), conf.Marshal([]conf.Property{{Name: historyAddress, Value: address}}), 0o600),
			os.MkdirAll(history, 0o700), os.WriteFile(filepath.Join(history, "job.jhist"), []byte("damaged"), 0o600),
		); err != nil {
			t.Fatal(err)
		}
		j := start(t, c, "", func(a *attempt) { a.dir = dir })
		j.register()
		j.unregister(yarnpb.FinalApplicationStatus_APP_FAILED, "")
		err := j.exit()
		_, decision, outcome := c.seen()
		if err != nil || (decision.GetRecord() != "") != wantRecord || len(outcome.GetSummary().GetNotices()) != 1 {
			t.Errorf("with the history address %q, got %v, %v, %v", address, decision, outcome, err)
		}
	}
}

func TestAJobThatFailedWithNoTaskDoneHasNoProgress(t *testing.T) {
	a := &attempt{dir: t.TempDir()}
	folder := filepath.Join(a.dir, historyFolder, "alice")
	const history = `Avro-Json
{}
{"type":"JOB_INITED","event":{"Record":{"launchTime":1000,"totalMaps":1}}}
{"type":"JOB_FAILED","event":{"Record":{"finishTime":2000}}}
`
	if err := errors.Join(os.MkdirAll(folder, 0o700), os.WriteFile(filepath.Join(folder, "job.jhist"), []byte(history), 0o600)); err != nil {
		t.Fatal(err)
	}
	summary := &heddlev1.Summary{Progress: 1, Endpoint: new(heddlev1.Endpoint)}
	if a.addHistory(t.Context(), summary) == nil || summary.GetProgress() != 0 {
		t.Errorf("got %v", summary)
	}
}

func TestJavaThatOutstaysItsCleanUpIsKilled(t *testing.T) {
	c := newCluster()
	j := start(t, c, "trap '' TERM", func(a *attempt) { a.timeouts.cleanUp, a.timeouts.stop = time.Millisecond, 10*time.Millisecond })
	j.register()
	// The answer may not outrun so short a time.
	_ = j.call("finishApplicationMaster", &yarnpb.FinishApplicationMasterRequest{
		FinalApplicationStatus: yarnpb.FinalApplicationStatus_APP_FAILED.Enum(), Diagnostics: new("bad \xff input"),
	}, new(yarnpb.FinishApplicationMasterResponse))
	err := j.result()
	if _, _, outcome := c.seen(); err != nil || outcome.GetDiagnostics() != "bad \uFFFD input" {
		t.Errorf("got %v, %v", outcome, err)
	}
}

func TestJavaThatDoesNotUnregisterFailsOnlyItsAttempt(t *testing.T) {
	c := newCluster()
	j := start(t, c, "")
	j.register()
	wantFailure(t, j.exit(), "status 3", "OutOfMemoryError")
	j = start(t, c, "", func(a *attempt) { a.timeouts.silence = time.Millisecond })
	wantFailure(t, j.result(), "did not register", "OutOfMemoryError")
	j = start(t, c, "", func(a *attempt) { a.timeouts.silence, a.status.registered = time.Millisecond, true })
	wantFailure(t, j.result(), "was silent")
	if _, decision, outcome := c.seen(); decision != nil || outcome != nil {
		t.Errorf("there are %v and %v", decision, outcome)
	}
}

func TestReplacedJavaIsToldSoAndHasTimeToCleanUp(t *testing.T) {
	c, cleaned := newCluster(), filepath.Join(t.TempDir(), "cleaned")
	j := start(t, c, "trap 'read line; touch "+cleaned+"; exit' TERM; echo $$; while :; do sleep 0.01; done",
		func(a *attempt) { a.timeouts.stop = time.Minute })
	j.register()
	close(c.done)
	var err error
	for err == nil {
		err = j.call("allocate", new(yarnpb.AllocateRequest), new(yarnpb.AllocateResponse))
	}
	wantFailure(t, err, "has been replaced")
	if err := j.exit(); !errors.Is(err, api.ErrReplaced) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(cleaned); err != nil {
		t.Error(err)
	}
}

func TestAttemptThatFindsADecisionOnlyFinishes(t *testing.T) {
	counters := []*heddlev1.Counter{{Name: "records", Value: 5}}
	for _, verdict := range []heddlev1.Verdict{heddlev1.Verdict_VERDICT_COMMIT, heddlev1.Verdict_VERDICT_ABORT} {
		for _, stored := range []bool{false, true} {
			c := newCluster()
			c.welcome.Decision = &heddlev1.Decision{Verdict: verdict}
			if stored {
				newAttempt(nil, c, c).storeOutcome(t.Context(), &heddlev1.Summary{Counters: counters}, new(heddlev1.Report))
			}
			err := newAttempt(nil, c, c).run(t.Context()) // It has no way to start Java.
			if summary := c.outcome.GetSummary(); err != nil || c.outcome.GetSucceeded() != (verdict == heddlev1.Verdict_VERDICT_COMMIT) ||
				(len(summary.GetCounters()) == 1) != stored || (len(summary.GetNotices()) == 1) == stored {
				t.Errorf("after %v, got %v, %v", verdict, c.outcome, err)
			}
		}
	}
}
