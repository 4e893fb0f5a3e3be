package nodemanager_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestYARNsResourcesAreFetchedAsTheirUser(t *testing.T) {
	r := startYARN(newRootRig(t))
	private := r.resource("private", "for ada", 0o600)
	r.must(os.Chown(r.path("private"), 60001, 60000))
	grant := r.startAs("ada", appA, r.script(`id -u; cat private; readlink private >$T/cached`, private))
	if got := r.stdout(grant); got != "60001\nfor ada" {
		t.Errorf("got %q", got)
	}
	r.wantExit(r.startAs("grace", appB, r.script(`cat private`, private)).GetContainer(), exited, unprepared, "fetch", "permission denied")
	r.wantExit(r.startAs("grace", appB, r.script(`cat "$(cat $T/cached)"`)).GetContainer(), exited, 1, "Permission denied")
	rootsOwn := r.resource("roots", "", 0o600)
	r.wantExit(r.startAs("ada", appA, r.script(``, rootsOwn)).GetContainer(), exited, unprepared, "fetch", "permission denied")
}

func TestAYARNContainersOutputAndLogsAreItsAccountsAlone(t *testing.T) {
	base := newRootRig(t)
	base.config.WorkDirs = []string{base.path("disk-1"), base.path("disk-2")}
	r := startYARN(base)
	mapper := r.startAs("ada", appA, r.withShuffleKey("key-a", r.script(`set -e; echo mapped >$LOG_DIRS/syslog
		out=${LOCAL_DIRS#*,}/output
		for map in own linked fifo; do mkdir -p $out/$map; cp index $out/$map/file.out.index; done
		printf zero >$out/own/file.out; mkfifo $out/fifo/file.out
		echo $out/own/file.out $LOG_DIRS/syslog $HADOOP_TOKEN_FILE_LOCATION $PWD/../input $(readlink index) >$T/paths
		echo $$ >$T/pid; await go-on; echo $out`, r.resource("index", string(indexOf("zero")), 0o644))))
	r.pid("pid")
	const count = `for path in $(cat $T/paths); do cat $path >/dev/null && echo read || echo refused; done | uniq -c`
	if got := r.stdout(r.startAs("ada", appA, r.script(count))); got != "5 read" {
		t.Errorf("its own account: %q", got)
	}
	if got := r.stdout(r.startAs("grace", appB, r.script(count))); got != "5 refused" {
		t.Errorf("another account: %q", got)
	}
	r.touch("go-on")
	output := r.stdout(mapper)
	r.wantLogFiles(mapper.GetContainer(), map[string]string{"syslog": "mapped\n"})

	// Where fs.protected_hardlinks is off, a task can make this link by itself.
	r.must(os.WriteFile(r.path("roots"), []byte("root"), 0o600))
	r.must(os.Link(r.path("roots"), filepath.Join(output, "linked", "file.out")))
	for name, want := range map[string]string{"own": "zero", "linked": "another account", "fifo": "not a regular file"} {
		status, body := r.fetch("key-a", "job=job_1_0001&reduce=0&map="+name)
		if (status == http.StatusOK) != (name == "own") || !strings.Contains(body, want) {
			t.Errorf("%s: got %d, %q", name, status, body)
		}
	}
}
