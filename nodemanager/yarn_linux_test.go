package nodemanager_test

import (
	"os"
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
	r.wantExit(r.startAs("grace", appB, r.script(`cat private`, private)).GetContainer(), exited, 1, "fetch", "permission denied")
	r.wantExit(r.startAs("grace", appB, r.script(`cat "$(cat $T/cached)"`)).GetContainer(), exited, 1, "Permission denied")
	rootsOwn := r.resource("roots", "", 0o600)
	r.wantExit(r.startAs("ada", appA, r.script(``, rootsOwn)).GetContainer(), exited, 1, "fetch", "permission denied")
}
