//go:build integration

package frameworks

import (
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

func testSpark(s *site) {
	s.runParallel("cluster mode", testSparkInClusterMode)
	if *all {
		s.runParallel("client mode", testSparkInClientMode)
		s.runParallel("dynamic allocation", testDynamicAllocation)
		s.runParallel("failed", testFailedSpark)
	}
}

// sparkSubmit starts a small job that finds Spark's jars on the nodes. Later options override these.
func (s *site) sparkSubmit(mode string, args ...string) *harness.Command {
	s.t.Helper()
	spark := must(peers.InstallSparkHome(s.t.Context()))(s.t)
	return s.sparkSubmitShipping(mode, append([]string{"--conf", "spark.yarn.jars=local:" + spark.Home + "/jars/*"}, args...)...)
}

// sparkSubmitShipping uploads all of Spark's jars, as Spark does by default.
func (s *site) sparkSubmitShipping(mode string, args ...string) *harness.Command {
	s.t.Helper()
	spark := must(peers.InstallSparkHome(s.t.Context()))(s.t)
	// A staging folder without a scheme gives a resource without one.
	line := []string{"--master", "yarn", "--deploy-mode", mode}
	for _, setting := range []string{
		"spark.pyspark.python=" + spark.Python, "spark.yarn.stagingDir=" + s.files.Dir.Join("staging").Name(),
		"spark.executor.instances=1",
		"spark.driver.memory=512m", "spark.executor.memory=512m", "spark.ui.enabled=false", "spark.yarn.report.interval=200ms",
	} {
		line = append(line, "--conf", setting)
	}
	return s.launch([]string{"SPARK_HOME=" + spark.Home}, spark.Submit(), append(line, args...)...)
}

// sparkCount returns the arguments of a word count with a shipped module and file. It signals
// "held" in its second task, and waits there for "released".
func (s *site) sparkCount(options ...string) []string {
	s.writeText()
	return slices.Concat(options, []string{
		"--py-files", testdata(s.t, "words.py"), "--files", s.writeStopWords(),
		testdata(s.t, "count.py"), s.path("in"), s.path("counts"), s.control,
	})
}

func testSparkInClusterMode(s *site) {
	client := s.sparkSubmit("cluster", s.sparkCount()...)
	s.awaitSignal(client, "held")
	s.wantNoUserToken()
	s.signal("released")
	_, app := s.succeed(client)
	s.wantCounts(stopWords...)
	log := s.logs(app.GetId())
	s.wantText("the application's log", log, "authentication enabled", "Running task")
	if strings.Contains(log, "authentication disabled") {
		s.t.Error("not every process of Spark's asks for the secret")
	}
	if left := s.read("staging"); len(left) > 0 {
		s.t.Errorf("the master has not cleaned up: %.20q", left)
	}
}

func testSparkInClientMode(s *site) {
	client := s.sparkSubmitShipping("client", s.sparkCount("--conf", "spark.ui.enabled=true", "--conf", "spark.executor.instances=2")...)
	s.awaitSignal(client, "held")
	s.wantPage(idOf(client), "Spark Jobs")
	s.signal("released")
	s.succeed(client)
	s.wantCounts(stopWords...)
}

func testDynamicAllocation(s *site) {
	var args []string
	for _, setting := range []string{
		"enabled=true", "shuffleTracking.enabled=true", "minExecutors=0", "maxExecutors=3", "executorIdleTimeout=1s",
	} {
		args = append(args, "--conf", "spark.dynamicAllocation."+setting)
	}
	client := s.sparkSubmit("cluster", append(args, testdata(s.t, "elastic.py"), s.control)...)
	awaitExecutors := func(n uint32) {
		s.cluster.AwaitApp(idOf(client), "the executors to change", func(app *heddlev1.Application) bool { return app.GetContainers() == 1+n })
	}
	awaitExecutors(3)
	s.awaitSignal(client, "idle")
	awaitExecutors(0)
	s.signal("released")
	_, app := s.succeed(client)
	s.wantText("the driver's output", s.logs(app.GetId()), "three tasks met, and gave 14")
}

func testFailedSpark(s *site) {
	script := s.user.Write(s.control+"/fails.py", "raise SystemExit(7)\n")
	client := s.sparkSubmit("cluster", "--conf", "spark.yarn.maxAppAttempts=1", script)
	s.wantFailure(client.Wait(), "final status: FAILED")
	s.wantText("the diagnostics", s.awaitEnd(client, heddlev1.ApplicationState_APPLICATION_STATE_FAILED).GetDiagnostics(), "exit")
}
