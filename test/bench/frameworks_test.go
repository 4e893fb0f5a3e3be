//go:build bench

package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

const realYARN = "YARN"

// Both clients log each call of Hadoop's RPC with its time.
const (
	hadoopLogSettings = `log4j.rootLogger=INFO,console
log4j.logger.org.apache.hadoop.ipc.Client=DEBUG
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %m%n
`
	sparkLogSettings = `rootLogger=INFO,console
logger.calls.name=org.apache.hadoop.ipc.Client
logger.calls.level=DEBUG
appender.console.type=Console
appender.console.name=console
appender.console.target=SYSTEM_ERR
appender.console.layout.type=PatternLayout
appender.console.layout.pattern=%d %m%n
`
)

var (
	submitCall = regexp.MustCompile(`(?m)^(\S+ \S+) .* sending #\d+ \S+\.submitApplication$`)
	jvmStart   = regexp.MustCompile(`^\[(\d+)ms\]`)
)

func installFrameworks() error {
	_, hadoopErr := peers.InstallDistribution(context.Background())
	_, sparkErr := peers.InstallSpark(context.Background())
	return errors.Join(hadoopErr, sparkErr)
}

// The same commands run on both clusters, and Heddle's settings are made from YARN's.
func TestRaceFrameworks(t *testing.T) {
	if !*frameworks {
		t.Skip("make bench-frameworks runs this")
	}
	s := harness.New(t)
	text := bytes.Join(bytes.SplitAfterN(dictionary(s), []byte("\n"), 201)[:200], nil)
	s.Write("in", string(text))
	counts := wordCounts{}
	counts.add(text, 1)
	hadoop, err := peers.InstallDistribution(t.Context())
	must(t, err)
	spark, err := peers.InstallSparkHome(t.Context())
	must(t, err)

	mebibytes := (cores + 1) * peers.TaskMebibytes
	yarn := startYARN(s, mebibytes)
	c := s.WithEnv("HADOOP_HOME="+hadoop.Home, "HADOOP_CONF_DIR="+yarn.ConfDir()).
		StartDev(harness.DevOptions{YARN: true, NodeCPUs: strconv.Itoa(cores + 1), NodeMemory: fmt.Sprint(mebibytes, "MiB")})
	c.MustRun("yarn", "configure", "--from", yarn.ConfDir(), "conf")
	r := frameworkRace{yarn: yarn, cluster: c, check: holds(s, counts.tally()), sandbox: s.WithEnv(
		"HADOOP_CLIENT_OPTS=-Dlog4j.configuration=file:"+s.Write("hadoop-log.properties", hadoopLogSettings),
		"SPARK_SUBMIT_OPTS=-Dlog4j.configurationFile="+s.Write("spark-log.properties", sparkLogSettings),
		"SPARK_HOME="+spark.Home,
	)}
	// The JVM's first line about its collector shows when the master was launched.
	logStart := "-Xlog:gc:file=" + s.Path("master.log") + ":timemillis:filecount=0"

	job := hadoopJob{class: "wordcount", bytes: len(text), swell: wordsSwell, reducers: 1,
		args: []string{"-Dyarn.app.mapreduce.am.admin-command-opts=" + logStart, "in", "out"}}
	line := []string{hadoop.Command("hadoop"), "jar", hadoop.Jar("mapreduce-examples")}
	r.run("Java word count, 200 lines", append(line, job.arguments()...))

	line = []string{spark.Submit(), "--master", "yarn", "--deploy-mode", "cluster"}
	for _, setting := range []string{
		"spark.yarn.jars=local:" + spark.Home + "/jars/*", "spark.pyspark.python=" + spark.Python, "spark.executor.instances=1",
		"spark.yarn.stagingDir=" + s.Path("staging"), "spark.yarn.report.interval=50ms", "spark.driver.extraJavaOptions=" + logStart,
		"spark.authenticate=true", "spark.network.crypto.enabled=true", // Heddle's settings have these.
	} {
		line = append(line, "--conf", setting)
	}
	script := filepath.Join(harness.Root(t), "test", "bench", "testdata", "count.py")
	r.run("Spark word count, 200 lines", append(line, script, s.Path("in"), s.Path("out")))
}

type frameworkRace struct {
	sandbox *harness.Sandbox
	yarn    *peers.YARN
	cluster *harness.Cluster
	check   func()
}

func (r frameworkRace) run(work string, line []string) {
	s := r.sandbox
	launches := standings{t: s.T, work: work + ": from submission to the master's launch", laps: map[string][]lap{}}
	on := func(name, confDir string, prefix []string, settle func(), daemons ...int) contender {
		line := slices.Concat(prefix, line)
		var client harness.Result
		return contender{
			name: name, warmUp: true, settle: settle, daemons: func() []int { return daemons },
			run:   func() { client = s.WithEnv("HADOOP_CONF_DIR=" + confDir).WithBinary(line[0]).MustRun(line[1:]...) },
			check: func() { launches.laps[name] = append(launches.laps[name], lap{wall: r.timeToLaunch(client)}) },
		}
	}
	race(s, work, checked(r.check,
		on(heddle, s.Path("conf"), nil, r.cluster.AwaitIdle, r.cluster.Pid("rm-1"), r.cluster.Pid("node-1")),
		on(realYARN, r.yarn.ConfDir(), r.yarn.Inside(), func() { must(s.T, r.yarn.AwaitIdle(s.T.Context())) },
			r.yarn.ResourceManagerPid(), r.yarn.NodeManagerPid()),
	)...).judgeSpeed(heddle, atLeast(1), realYARN)

	for _, name := range []string{heddle, realYARN} {
		launches.laps[name] = launches.laps[name][1:] // The first was the warm-up.
		launches.record(name)
	}
	launches.judgeSpeed(heddle, atLeast(2), realYARN)
}

// timeToLaunch runs from the client's sending of its application to the start of the master's JVM. Neither cluster measures it.
func (r frameworkRace) timeToLaunch(client harness.Result) time.Duration {
	s := r.sandbox
	call, start := submitCall.FindStringSubmatch(client.Stderr), jvmStart.FindStringSubmatch(s.Read("master.log"))
	if call == nil || start == nil {
		s.T.Fatalf("the submission is logged as %q, and the master's start as %q", call, start)
	}
	must(s.T, os.Remove(s.Path("master.log")))
	sent, err := time.ParseInLocation("2006-01-02 15:04:05,000", call[1], time.Local)
	must(s.T, err)
	started, err := strconv.ParseInt(start[1], 10, 64)
	must(s.T, err)
	return time.UnixMilli(started).Sub(sent)
}
