//go:build integration

package frameworks

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

func testDistributedShell(s *site) {
	s.runParallel("script", testShellScript)
	s.runParallel("kept containers", testKeptContainers)
}

// distributedShell runs a script in three containers, with the test's control folder as $CONTROL.
func (s *site) distributedShell(script string, options ...string) *harness.Command {
	s.t.Helper()
	jar := s.hadoop.Jar("yarn-applications-distributedshell")
	return s.command("yarn", append([]string{
		"org.apache.hadoop.yarn.applications.distributedshell.Client", "-jar", jar, "-master_memory", "512", "-num_containers", "3",
		"-container_memory", "128", "-shell_env", "CONTROL=" + s.control, "-shell_script", s.user.Write(s.control+"/script.sh", script),
	}, options...)...)
}

// containerFiles returns what containers have written to files named after them.
func (s *site) containerFiles() map[string]string {
	files := map[string]string{}
	for _, name := range must(filepath.Glob(filepath.Join(s.control, "container_*")))(s.t) {
		files[filepath.Base(name)] = s.user.Read(name)
	}
	return files
}

func testShellScript(s *site) {
	_, app := s.succeed(s.distributedShell(`
		echo "$USER $(wc -l <stop.txt)" >"$CONTROL/$CONTAINER_ID"
		echo "printed by $CONTAINER_ID"
		echo "noted by $CONTAINER_ID" >"${LOG_DIRS%%,*}/notes.txt"
	`, "-localize_files", s.writeStopWords()))
	files, log := s.containerFiles(), s.logs(app.GetId())
	want := slices.Repeat([]string{fmt.Sprintln(s.fs.user, len(stopWords))}, 3)
	if !slices.Equal(slices.Collect(maps.Values(files)), want) {
		s.t.Errorf("the containers wrote %q, want %q", files, want)
	}
	for container := range files {
		s.wantText("the application's log", log, "printed by "+container, "notes.txt", "noted by "+container)
	}
}

func testKeptContainers(s *site) {
	client := s.distributedShell(`
		echo started >>"$CONTROL/$CONTAINER_ID"
		until [ -e "$CONTROL/released" ]; do sleep 0.1; done
		echo ended >>"$CONTROL/$CONTAINER_ID"
	`, "-keep_containers_across_application_attempts")
	client.Await("three containers", func() bool { return len(s.containerFiles()) == 3 })
	id := idOf(client)
	s.killMaster(id, "ApplicationMaster")
	s.cluster.AwaitApp(id, "the second master to register", func(app *heddlev1.Application) bool {
		return app.GetSummary().GetEndpoint() != nil
	})
	s.signal("released")
	s.succeed(client)
	files := s.containerFiles()
	if strings.Join(slices.Collect(maps.Values(files)), "") != strings.Repeat("started\nended\n", 3) {
		s.t.Errorf("want three containers that each ran once, to their end; got %q", files)
	}
}
