//go:build integration

package frameworks

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

// Every framework's client logs this through Hadoop's library.
var submitted = regexp.MustCompile(`Submitted application (application_\d+_\d+)`)

// launch starts a framework's command as the user.
func (s *site) launch(environment []string, program string, args ...string) *harness.Command {
	s.t.Helper()
	client := s.user.WithEnv(environment...).WithBinary(program).Start(args...)
	s.clients = append(s.clients, client)
	return client
}

// command starts Hadoop's own hadoop, mapred or yarn.
func (s *site) command(name string, args ...string) *harness.Command {
	s.t.Helper()
	return s.launch(nil, s.hadoop.Command(name), args...)
}

func idIn(client *harness.Command) string {
	if match := submitted.FindStringSubmatch(client.Stderr() + client.Stdout()); match != nil {
		return match[1]
	}
	return ""
}

// idOf waits for a client to submit its application.
func idOf(client *harness.Command) string {
	client.Await("a submission", func() bool { return idIn(client) != "" })
	return idIn(client)
}

// awaitEnd waits until a client's application has ended and cleaned up.
func (s *site) awaitEnd(client *harness.Command, want heddlev1.ApplicationState) *heddlev1.Application {
	s.t.Helper()
	app := s.cluster.AwaitApp(idOf(client), "the end", func(app *heddlev1.Application) bool { return api.Ended(app) && !app.GetCleaningUp() })
	if app.GetState() != want || app.GetUser() != s.fs.user {
		s.t.Fatalf("want %v for %s, got %v", want, s.fs.user, app)
	}
	s.cluster.Await("the application's JVMs to end", func() bool { return len(s.jvms(app.GetId(), "")) == 0 })
	return app
}

// succeed waits for a client and its application to end well.
func (s *site) succeed(client *harness.Command) (harness.Result, *heddlev1.Application) {
	s.t.Helper()
	return client.MustSucceed(), s.awaitEnd(client, heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED)
}

// jvms returns the JVMs in an application's containers that have a text in their command line.
func (s *site) jvms(id, text string) []harness.Process {
	s.t.Helper()
	return slices.DeleteFunc(s.cluster.Processes(), func(p harness.Process) bool {
		program, _, _ := strings.Cut(p.Command, " ")
		return !strings.Contains(p.Dir, id) || filepath.Base(program) != "java" || !strings.Contains(p.Command, text)
	})
}

func (s *site) logs(id string) string {
	s.t.Helper()
	return s.user.MustRun("app", "logs", id).Stdout
}

// endApplications keeps the logs of a test that has failed, and frees the cluster for the others.
func (s *site) endApplications() {
	if !s.t.Failed() || len(s.clients) == 0 {
		return
	}
	dir := filepath.Join(harness.Root(s.t), ".cache", "failed", s.t.Name(), s.files.Dir.Base())
	var clients strings.Builder
	for _, client := range s.clients {
		clients.WriteString(client.Stdout() + client.Stderr())
		if id := idIn(client); id != "" {
			status, logs := s.cluster.Run("app", "status", id), s.cluster.Run("app", "logs", id)
			s.user.Write(filepath.Join(dir, id), status.Stdout+logs.Stdout+logs.Stderr)
			s.cluster.Run("app", "kill", id)
		}
	}
	s.user.Write(filepath.Join(dir, "clients"), clients.String())
	s.t.Logf("the logs of the clients and containers are in %s", dir)
}

func (s *site) wantText(what, got string, texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			s.t.Errorf("%s lacks %q; it ends:\n%s", what, text, got[max(0, len(got)-3000):])
		}
	}
}

func (s *site) wantFailure(result harness.Result, texts ...string) {
	s.t.Helper()
	if result.Code == 0 {
		s.t.Errorf("the command succeeded: %v", result)
	}
	s.wantText("the command's output", result.Stdout+result.Stderr, texts...)
}
