// Package dropin runs the hadoop, hdfs, mapred and yarn commands that Heddle installs.
package dropin

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// want runs a command line and checks its exit code, and its output against patterns.
func want(s *harness.Sandbox, line string, code int, patterns ...string) harness.Result {
	s.T.Helper()
	words := strings.Fields(line)
	result := s.WithBinary(s.Path("dropin/bin", words[0])).Run(words[1:]...)
	for _, pattern := range append(patterns, "") {
		if result.Code != code || !regexp.MustCompile(pattern).MatchString(result.Stdout+result.Stderr) {
			s.T.Fatalf("%s: want exit code %d and %q, got %v", line, code, pattern, result)
		}
	}
	return result
}

func installed(t *testing.T) *harness.Sandbox {
	s := harness.New(t)
	s.MustRun("hadoop", "install", "dropin")
	return s
}

func TestInstallReplacesOnlyItsOwn(t *testing.T) {
	s := installed(t)
	s.MustRun("hadoop", "install", "dropin")
	want(s, "hadoop version", 0, `^Hadoop 3\.`)

	link := s.Path("dropin/bin/hdfs")
	if err := errors.Join(os.Remove(link), os.Symlink("../../real/bin/hdfs", link)); err != nil {
		t.Fatal(err)
	}
	if result := s.Run("hadoop", "install", "dropin"); result.Code != 1 || !strings.Contains(result.Stderr, "bin/hdfs") {
		t.Errorf("over the user's own link: %v", result)
	}

	s.Write("real/bin/yarn", "theirs")
	if result := s.Run("hadoop", "install", "real"); result.Code != 1 || len(s.Files("real")) != 1 || s.Read("real/bin/yarn") != "theirs" {
		t.Errorf("%v leaves %q", result, s.Files("real"))
	}
}

func TestWhatIsMissingIsRefusedOrPassedOn(t *testing.T) {
	s := installed(t)
	s = s.WithEnv("PATH=" + s.Path("dropin/bin"))
	for _, name := range []string{"hadoop", "hdfs", "mapred", "yarn"} {
		if err := os.Chmod(s.Write("real/bin/"+name, "#!/bin/sh\necho real \"$@\" in \"$HADOOP_HOME\"; exit 7\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for _, test := range []struct {
		line, named string
		code        int
	}{
		{"hadoop distcp a b", "distcp", 1},
		{"hadoop jar examples.jar pi", "examples.jar", 1},
		{"hadoop jar my-streaming-etl.jar com.example.Main", "com.example.Main", 1},
		{"hadoop fs -getfacl a", "-getfacl", 255},
		{"hdfs dfs -cp -pax a b", "-cp -pax", 255},
		{"hdfs dfsadmin -report", "dfsadmin", 1},
		{"mapred job -history x", "-history", 255},
		{"yarn application -list -showDetails", "-showDetails", 255},
	} {
		want(s, test.line, test.code, test.named, "HEDDLE_REAL_HADOOP")
		_, args, _ := strings.Cut(test.line, " ")
		want(s.WithEnv("HEDDLE_REAL_HADOOP="+s.Path("real")), test.line, 7, regexp.QuoteMeta("real "+args+" in "+s.Path("real")))
	}
	want(s.WithEnv("HEDDLE_REAL_HADOOP="+s.Path("dropin")), "hadoop distcp", 1, "Heddle's own")
	want(s, "yarn node -list", 255, "HEDDLE_CLUSTER")
}

func TestHDFSGoesOnToTheCommandThatItHides(t *testing.T) {
	s := installed(t)
	s.MustRun("hadoop", "install", "second")
	if err := os.Chmod(s.Write("real/bin/hdfs", "#!/bin/sh\necho real \"$@\" in \"$HADOOP_HOME.\"; exit 7\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	ours := "PATH=" + s.Path("dropin/bin") + ":" + s.Path("second/bin")
	want(s.WithEnv(ours+":"+s.Path("real/bin"), "HADOOP_HOME="+s.Path("dropin")), "hdfs fsck /", 7, `^real fsck / in \.`)
	want(s.WithEnv(ours, "HADOOP_HOME="+s.Path("real")), "hdfs --config c fsck /", 7, "^real --config c fsck / in .*real")
	want(s.WithEnv(ours), "hdfs fsck /", 1, "HEDDLE_REAL_HADOOP")
	want(s.WithEnv(ours+":"+s.Path("real/bin")), "hdfs --debug dfs -ls -C real", 0, "^real/bin\n$")

	if err := os.Chmod(s.Write("wrapper/hdfs", "#!/bin/sh\nexec '"+s.Path("dropin/bin/hdfs")+"' \"$@\"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	want(s.WithEnv(ours+":"+s.Path("wrapper")), "hdfs fsck /", 1, "wrapper/hdfs leads back to Heddle")
}

func TestClusterCommands(t *testing.T) {
	s := installed(t).StartDev(harness.DevOptions{}).Sandbox
	s.Write("in", "a\nb\n")
	s.Write("map.sh", "#!/bin/sh\necho reporter:counter:Mine,Maps,1 >&2; echo remark >&2; cat\n")
	s.Write("slow.sh", "#!/bin/sh\nsleep 600\n")
	submit := func(flags string) (app, job string) {
		stderr := want(s, "hadoop jar hadoop-streaming.jar -D mapreduce.job.maps=1 -input in "+flags, 0).Stderr
		app = regexp.MustCompile(`application_\d+_\d+`).FindString(stderr)
		return app, strings.Replace(app, "application", "job", 1)
	}

	app, job := submit("-output out -files map.sh -mapper map.sh")
	want(s, "hadoop fs -cat out/part-*", 0, "^a\t\nb\t\n$")
	want(s, "yarn application -list", 0, `\):0\n`)
	want(s, "yarn application -list -appStates FINISHED,killed -appTypes MAPREDUCE", 0, app+`\t.*FINISHED\t +SUCCEEDED\t +100%`)
	want(s, "yarn application -list -appStates DONE", 255, "DONE")
	want(s, "yarn application -status "+app, 0, "\tFinal-State : SUCCEEDED\n")
	want(s, "yarn application -kill "+app, 0, "already finished")
	want(s, "mapred job -list all", 0, "Total jobs:1", job)
	want(s, "mapred job -status "+job, 0, `map\(\) completion: 1\.0`, "Job state: SUCCEEDED", "\t\tMaps=1\n")
	want(s, "mapred job -counter "+job+" Mine Maps", 0, "^1\n$")
	want(s, "mapred job -counter "+job+" org.apache.hadoop.mapreduce.TaskCounter MAP_INPUT_RECORDS", 0, "^2\n$")
	want(s, "mapred job -status "+job+"9", 255, "Could not find job")
	logs := want(s, "yarn logs -applicationId "+app+" -log_files stderr", 0, "LogType:stderr", "remark").Stdout
	master := regexp.MustCompile(`container_\w+`).FindString(logs)
	if one := want(s, "yarn logs -applicationId "+app+" -containerId "+master, 0, master).Stdout; strings.Contains(one, "remark") {
		t.Errorf("the master's log holds the task's: %s", one)
	}

	all := regexp.MustCompile(`container_\w+`).FindAllString(logs, -1)
	want(s, "yarn logs -containerId "+master, 0, master)
	want(s, "yarn logs -D a=b -log_files syslog stderr -nodeAddress n:1 -containerId "+strings.Join(all, " "), 0, master, "remark")
	want(s, "yarn logs -log_files_pattern err -containerId "+strings.Replace(master, "_", "_e07_", 1), 0, master)
	want(s, "yarn logs -containerId "+app, 255, "no container's id")
	want(s, "yarn logs -applicationId "+app+" -containerId container_1_0001_01_000001", 255, "no container of")
	want(s, "yarn logs -applicationId "+app+" -log_files syslog", 255, "has such a name")
	want(s, "yarn logs -applicationId "+app+" -am -1", 0, master)
	want(s, "yarn logs -applicationId "+app+" -am 2", 255, "no such ApplicationMaster")

	const script = `echo own; cd "$HEDDLE_LOG_DIR"; printf 0123456789 > syslog; echo collected > gc.log`
	logged := strings.TrimSpace(s.MustRun("run", "--detach", "--", "sh", "-c", script).Stdout)
	s.MustRun("app", "wait", logged)
	for flags, pattern := range map[string]string{
		"-log_files syslog":                          `^Container: .*\nLogType:syslog\nLogContents:\n0123456789\nEnd of LogType:syslog\n\n$`,
		"-log_files syslog -size 3":                  `LogContents:\n012\nEnd`,
		"-log_files syslog -size -3":                 `LogContents:\n789\nEnd`,
		"-log_files_pattern ^gc":                     `^Container: .*\nLogType:gc.log\nLogContents:\ncollected\n\nEnd of LogType:gc.log\n\n$`,
		"-show_container_log_info -log_files syslog": `^Container: .*\nLogType:syslog\nLogLength:10\n\n$`,
	} {
		want(s, "yarn logs -applicationId "+logged+" "+flags, 0, pattern)
	}
	shown := s.MustRun("app", "logs", logged).Stdout
	if !strings.Contains(shown, ", stdout <==\nown\n") || !strings.Contains(shown, ", file syslog <==\n0123456789") {
		t.Errorf("heddle app logs shows:\n%s", shown)
	}

	node := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(want(s, "yarn node -list -all", 0, "Total Nodes:1", "RUNNING").Stdout)
	want(s, "yarn node -status "+node, 0, "Memory-Capacity : 2048MB")

	app, job = submit("-output slow -files slow.sh -mapper slow.sh -background")
	want(s, "mapred job -kill "+job, 0, "Killed job "+job)
	want(s, "yarn application -status "+app, 0, "\tState : KILLED\n")
	app, _ = submit("-output slow -files slow.sh -mapper slow.sh -background")
	want(s, "yarn application -kill "+app, 0, "Killing application "+app)
	want(s, "mapred job -list", 0, "Total jobs:0")

	s.MustRun("node", "drain", "node-1")
	want(s, "yarn node -list", 0, "Total Nodes:0")
	want(s, "yarn node -list -all", 0, "Total Nodes:1", "DECOMMISSION(ING|ED)")
	want(s, "yarn node -list -states DECOMMISSIONING,DECOMMISSIONED", 0, "Total Nodes:1")
	want(s, "yarn node -status "+node, 0, "Node-State : DECOMMISSION(ING|ED)")
}
