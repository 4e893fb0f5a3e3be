//go:build integration

package frameworks

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/yarn/yarnmaster"
	"github.com/heddle/heddle/test/internal/harness"
)

func testEndings(s *site) {
	s.runParallel("retried master", testRetriedMaster)
	s.runParallel("master lost after the end", testMasterLostAfterTheEnd)
	s.runParallel("failed", testFailedJob)
	s.runParallel("killed by mapred", func(s *site) {
		testKilledJob(s, func(id string) { s.command("mapred", "job", "-kill", jobID(id)).MustSucceed() })
	})
	s.runParallel("killed by heddle", func(s *site) {
		testKilledJob(s, func(id string) { s.user.MustRun("app", "kill", id) })
	})
}

func jobID(application string) string { return strings.Replace(application, "application", "job", 1) }

// lateStatus is what a client learns that comes when the job's master has gone.
func (s *site) lateStatus(id string) harness.Result {
	s.t.Helper()
	return s.command("mapred", "job", "-status", jobID(id)).MustSucceed()
}

func testRetriedMaster(s *site) {
	client := s.startSteered()
	s.awaitSignal(client, "held")
	id := idOf(client)
	s.wantPage(id, jobID(id))
	s.wantNoUserToken()
	s.wantText("YARN's list", s.command("yarn", "application", "-list").MustSucceed().Stdout, id, "MAPREDUCE", "RUNNING")
	s.killMaster(id, "MRAppMaster")
	s.signal("released")
	if _, app := s.succeed(client); app.GetAttempt() != 2 {
		s.t.Errorf("the job ended in attempt %d", app.GetAttempt())
	}
	s.wantCounts()
	s.wantText("a late client's report", s.lateStatus(id).Stdout,
		"Job state: SUCCEEDED", fmt.Sprintf("Reduce output records=%d\n", len(s.wordCounts())))

	s.user.MustRun("hadoop", "install", s.control+"/dropin")
	syslog := s.user.WithBinary(s.control+"/dropin/bin/yarn").MustRun("logs", "-applicationId", id, "-log_files", "syslog").Stdout
	s.wantText("yarn logs", syslog, "LogType:syslog", "Created MRAppMaster")
	if strings.Contains(syslog, "LogType:stderr") {
		s.t.Error("yarn logs -log_files syslog prints stderr too")
	}
}

// killMaster kills an application's Java master, and waits for the next attempt.
func (s *site) killMaster(id, class string) {
	s.t.Helper()
	masters := s.jvms(id, class)
	if len(masters) != 1 {
		s.t.Fatalf("%s has the masters %v", id, masters)
	}
	masters[0].Signal(syscall.SIGKILL)
	s.cluster.AwaitApp(id, "a second attempt", func(app *heddlev1.Application) bool { return app.GetAttempt() == 2 })
}

// MapReduce's master sends the job's end notification after it has unregistered, and lives until that is answered.
func testMasterLostAfterTheEnd(s *site) {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer receiver.Close()
	defer receiver.CloseClientConnections()
	client := s.startSteered("-Dmapreduce.job.end-notification.url="+receiver.URL, "-Dmapreduce.job.end-notification.timeout=0")
	s.awaitSignal(client, "held")
	id := idOf(client)
	masters := slices.DeleteFunc(s.cluster.Processes(), func(p harness.Process) bool {
		return !strings.Contains(p.Dir, id) || !strings.HasSuffix(p.Command, " "+yarnmaster.Argument)
	})
	if len(masters) != 1 {
		s.t.Fatalf("%s has the masters %v", id, masters)
	}
	s.signal("released")
	s.cluster.AwaitApp(id, "a decision", func(app *heddlev1.Application) bool { return app.GetDecision() != nil })
	masters[0].Signal(syscall.SIGKILL)
	_, app := s.succeed(client)
	if starts := strings.Count(s.logs(id), "Created MRAppMaster"); app.GetAttempt() != 2 || starts != 1 {
		s.t.Errorf("the job ended in attempt %d, and its Java master was started %d times", app.GetAttempt(), starts)
	}
	s.wantCounts()
	s.wantText("a late client's report", s.lateStatus(id).Stdout,
		"Job state: SUCCEEDED", fmt.Sprintf("Reduce output records=%d\n", len(s.wordCounts())))
}

func testFailedJob(s *site) {
	client := s.startSteered("-Dmapreduce.map.maxattempts=2")
	s.awaitSignal(client, "held")
	client.AwaitStderr("map 50%")
	s.signal("broken")
	s.wantFailure(client.Wait(), "failed with state FAILED", "the test broke this map")
	app := s.awaitEnd(client, heddlev1.ApplicationState_APPLICATION_STATE_FAILED)
	if app.GetAttempt() != 1 {
		s.t.Errorf("a job that had failed ran again: %v", app)
	}
	s.wantText("the diagnostics", app.GetDiagnostics(), "Task failed")
	s.wantText("a late client's report", s.lateStatus(app.GetId()).Stdout,
		"Job state: FAILED", "Number of maps: 2", "_m_000001 failed", "Failed map tasks=2", "Map input records=2000")
}

func testKilledJob(s *site, kill func(id string)) {
	client := s.startSteered()
	s.awaitSignal(client, "held")
	kill(idOf(client))
	s.wantFailure(client.Wait(), "failed with state KILLED")
	app := s.awaitEnd(client, heddlev1.ApplicationState_APPLICATION_STATE_KILLED)
	s.wantText("a late client's report", s.lateStatus(app.GetId()).Stdout, "Job state: KILLED")
}
