//go:build integration

package frameworks

import (
	"path/filepath"
	"strings"

	"github.com/heddle/heddle/test/internal/peers"
)

func testFlink(s *site) {
	s.writeText()
	home := must(peers.InstallFlink(s.t.Context()))(s.t)
	jar := must(peers.BuildJar(s.t.Context(), "testdata/FlinkCount.java", filepath.Join(home, "lib", "*")))(s.t)
	classPath := strings.TrimSpace(s.command("hadoop", "classpath").MustSucceed().Stdout)
	// The client ends once the application runs.
	_, app := s.succeed(s.launch([]string{"HADOOP_CLASSPATH=" + classPath, "FLINK_LOG_DIR=" + s.control}, filepath.Join(home, "bin", "flink"),
		"run-application", "--target", "yarn-application",
		"-Djobmanager.memory.process.size=800m", "-Dtaskmanager.memory.process.size=1024m", "-Dtaskmanager.numberOfTaskSlots=2",
		"-Dparallelism.default=2", "-Dyarn.staging-directory="+s.path("staging"),
		"--class", "FlinkCount", jar, s.path("in"), s.path("counts")))
	s.wantCounts()
	s.wantText("the application's log", s.logs(app.GetId()), "jobmanager.log", "taskmanager.log", "switched from RUNNING to FINISHED")
}
