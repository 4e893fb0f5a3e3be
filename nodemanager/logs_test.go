package nodemanager_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/nodemanager/internal/logdir"
)

// logFiles reads a container's log folder.
func (r *rig) logFiles(grant *heddlev1.Container, from ...*heddlev1.LogPosition) map[string]string {
	r.Helper()
	node := r.dial(identity.Identity{Role: identity.ResourceManager, Name: "rm-1"})
	stream, err := node.ReadLogs(r.Context(),
		&heddlev1.ReadLogsRequest{ApplicationId: grant.GetApplicationId(), ContainerId: grant.GetId(), Files: true, From: from})
	r.must(err)
	chunks, err := drain(stream)
	r.must(err)
	files := map[string]string{}
	for _, chunk := range chunks {
		if chunk.GetFile() != "" {
			files[chunk.GetFile()] += string(chunk.GetData())
		}
	}
	return files
}

func (r *rig) wantLogFiles(grant *heddlev1.Container, want map[string]string, from ...*heddlev1.LogPosition) {
	r.Helper()
	if diff := cmp.Diff(want, r.logFiles(grant, from...)); diff != "" {
		r.Error(diff)
	}
}

func TestALogFolderIsServedLiveAndOutlastsItsContainer(t *testing.T) {
	r := startRig(t)
	r.must(os.Rename(r.path("store"), r.path("away")))
	grant := r.launch(r.sh(`cd "$HEDDLE_LOG_DIR"; mkdir gc; : > empty; printf one > syslog; printf young > 'gc/a b'; echo $$ > "$T/written"
		await go; printf ' two' >> syslog; echo the cause > stderr; exit 3`))
	r.pid("written")
	r.wantLogFiles(grant, map[string]string{"syslog": "one", "gc/a b": "young"})
	r.wantLogFiles(grant, map[string]string{"syslog": "ne", "gc/a b": "young"},
		&heddlev1.LogPosition{ContainerId: grant.GetId(), File: "syslog", Offset: 1},
		&heddlev1.LogPosition{ContainerId: grant.GetId(), File: "gc/a b", Offset: 99}) // As if it had been rotated.
	if got := r.log(grant, heddlev1.LogStream_LOG_STREAM_UNSPECIFIED); got != "" {
		t.Errorf("a reader that asked for no files got %q", got)
	}
	r.touch("go")
	r.wantExit(grant, exited, 3, "the cause")

	r.Send(&heddlev1.NodeOrders{EndedApplications: []string{appA}})
	r.eventually("the folder is gone", func() bool { return len(r.glob("disk-1/*/apps/*")) == 0 })
	r.stop()
	r.run()
	r.join()
	r.wantLogFiles(grant, map[string]string{"syslog": "one two", "gc/a b": "young", "stderr": "the cause\n"})
	r.must(os.Rename(r.path("away"), r.path("store")))
	r.eventually("the node has let go of the logs", func() bool { return len(r.glob("state/containers/*")) == 0 })
	stored, err := os.ReadFile(r.path("store", "logs", appA, "1_node-1=syslog.log"))
	if all := r.glob("store/logs/*/*"); err != nil || string(stored) != "one two" || len(all) != 3 {
		t.Errorf("the store has %v, and syslog as %q: %v", all, stored, err)
	}
}

func TestALogFolderIsKeptWithinBounds(t *testing.T) {
	r := newRig(t)
	r.config.LogLimit = 4 * units.KiB
	r.run()
	r.join()
	large := r.launch(r.sh(`cd "$HEDDLE_LOG_DIR"; printf 1234 > small
		for name in a b c d e f; do dd of=$name bs=1 seek=999997 count=0 2> /dev/null; printf end >> $name; done`))
	many := r.launch(r.sh(`cd "$HEDDLE_LOG_DIR"; for n in $(seq 1000 1300); do echo > syslog_$n; done; echo > syslog`))
	r.wantExit(large, exited, 0)
	r.wantExit(many, exited, 0)

	const share = (4*4096 - len("1234")) / 6
	want := map[string]string{"small": "1234"}
	for name := range strings.FieldsSeq("a b c d e f") {
		want[name] = fmt.Sprintf("[heddle: the first %d bytes of this log were not kept]\n%send", 1000000-share, make([]byte, share-3))
	}
	r.wantLogFiles(large, want)
	if files := r.logFiles(many); len(files) != 257 || files["syslog"] == "" || !strings.Contains(files[logdir.Notice], "at most 256") {
		t.Errorf("the node kept %d files, with the notice %q", len(files), files[logdir.Notice])
	}
}

func TestALogFolderGivesAwayNothingThatItsAccountCannotRead(t *testing.T) {
	r := newRootRig(t)
	r.must(os.Mkdir(r.path("private"), 0o700))
	r.must(os.WriteFile(r.path("private", "key"), []byte("secret"), 0o600))
	r.run()
	r.join()
	grant := r.launchAs("ada", appA, r.sh(`set -e; cd "$HEDDLE_LOG_DIR"; echo mine > own; ln -s "$T/private/key" stderr; ln -s "$T/private" dir
		mkfifo pipe; echo odd > "$(printf 'a\033b')"; echo odd > "$(printf '\377')"; echo long > "$(printf %0200d 0)"
		if mv "$PWD" "$PWD.moved" 2> /dev/null; then exit 9; fi; echo $$ > "$T/written"; await go; exit 1`))
	r.pid("written")
	// Where fs.protected_hardlinks is off, a task can make this link by itself.
	r.must(os.Link(r.path("private", "key"), r.path("state", "heddle-node-1", "apps", appA, "1", "logs", "hard.err")))
	check := func(when string) {
		if names := slices.Sorted(maps.Keys(r.logFiles(grant))); !slices.Equal(names, []string{logdir.Notice, "own"}) {
			t.Errorf("%s the node serves %q", when, names)
		}
	}
	check("while the container runs,")
	r.touch("go")
	if exit := r.wantExit(grant, exited, 1); strings.Contains(exit.GetDiagnostics(), "secret") {
		t.Errorf("the exit is %v", exit)
	}
	check("once the container has ended,")
}
