package dropin

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// withRealHadoop has a script stand for Hadoop's commands, which shows what it was given.
func withRealHadoop(s *harness.Sandbox) *harness.Sandbox {
	const script = `#!/bin/sh
echo "real $* in $HADOOP_CONF_DIR." >&2
if [ "$2" = wait.jar ]; then trap 'exit 9' TERM; echo waiting >&2; while sleep 0.05; do :; done; fi
cat "$HADOOP_CONF_DIR/hadoop-env.sh" "$HADOOP_CONF_DIR/mapred-site.xml"
exit 7
`
	for _, name := range []string{"hadoop", "yarn"} {
		if err := os.Chmod(s.Write("real/bin/"+name, script), 0o755); err != nil {
			s.T.Fatal(err)
		}
	}
	s.Write("real/etc/hadoop/hadoop-env.sh", "the installation's\n")
	s.Write("own/hadoop-env.sh", "the user's\n")
	s.Write("tmp/other", "")
	return s.WithEnv("HEDDLE_REAL_HADOOP="+s.Path("real"), "TMPDIR="+s.Path("tmp"))
}

func TestJavaProgramsAreSetUpForTheFront(t *testing.T) {
	c := installed(t).StartDev(harness.DevOptions{YARN: true})
	s := withRealHadoop(c.Sandbox)
	const onHeddle = `mapreduce\.jobhistory\.address`
	generated := " in " + regexp.QuoteMeta(s.Path("tmp")) + "/"
	want(s, "hadoop jar their.jar --config x", 7, "real jar their.jar --config x"+generated, "the installation's", onHeddle)
	want(s, "yarn --loglevel WARN --config own jar their.jar", 7, "real --loglevel WARN jar their.jar"+generated, "the user's", onHeddle)
	want(s.WithEnv("HADOOP_CONF_DIR=own"), "hadoop distcp a b", 7, generated, "the user's", onHeddle)
	want(s, "hadoop com.example.Main", 7, onHeddle)
	want(s.WithEnv("HADOOP_CONF_DIR=own"), "yarn rmadmin -refreshQueues", 7, `in own\.`)
	want(s.WithEnv("HADOOP_CONF_DIR=missing"), "hadoop jar their.jar", 1, "set up Hadoop", "missing")

	s.MustRun("yarn", "configure", "configured")
	want(s.WithEnv("HADOOP_CONF_DIR=configured"), "hadoop jar their.jar", 7, `in configured\.`, onHeddle)

	waiting := s.WithBinary(s.Path("dropin/bin/hadoop")).Start("jar", "wait.jar")
	waiting.AwaitStderr("waiting")
	waiting.Signal(syscall.SIGTERM)
	if result := waiting.Wait(); result.Code != 9 {
		t.Errorf("the signal did not reach Hadoop: %v", result)
	}
	if left := s.Files("tmp"); len(left) != 1 {
		t.Errorf("the settings and their token outlast the command: %q", left)
	}
}

func TestJavaProgramsKeepHadoopsSettingsIfTheFrontIsOff(t *testing.T) {
	s := withRealHadoop(installed(t).StartDev(harness.DevOptions{}).Sandbox)
	result := want(s, "hadoop --config own jar their.jar", 7, `real --config own jar their.jar in own\.`, "not on Heddle", `yarn\.listen`)
	if left := s.Files("tmp"); len(left) != 1 || strings.Contains(result.Stdout, "jobhistory") {
		t.Errorf("%v leaves %q", result, left)
	}
}
