package nodemanager_test

import (
	"regexp"
	"syscall"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// runaway leaves its parent, group and session, and holds stdout open.
const runaway = `(setsid sh -c 'trap "" TERM; echo $$ > "$T/runaway"; exec sleep 600' &); `

func TestChildrenThatLeftTheirGroupEndWithTheProgram(t *testing.T) {
	r := startRig(t)
	grant := r.launch(r.sh(runaway + `env -i sleep 600 & echo $! > "$T/child"; await go`))
	pids := []int{r.pid("runaway"), r.pid("child")}
	r.touch("go")
	r.wantExit(grant, exited, 0)
	r.wantDead(pids...)
}

func TestKilledShimLeavesNoProcess(t *testing.T) {
	r := startRig(t)
	bystander := r.launch(r.sh(`await go`))
	grant := r.launch(r.sh(runaway + `env -i sleep 600 & echo $! > "$T/child"; echo $PPID > "$T/shim"; wait`))
	pids := []int{r.pid("runaway"), r.pid("child")}
	r.must(syscall.Kill(r.pid("shim"), syscall.SIGKILL))
	r.wantExit(grant, lost, 128+9, "shim was killed")
	r.wantDead(pids...)
	r.touch("go")
	r.wantExit(bystander, exited, 0)
}

func TestFrozenShimCannotKeepARevokedContainerAlive(t *testing.T) {
	r := newRig(t)
	r.config.StopGrace = 1
	r.run()
	r.join()
	grant := r.launch(r.sh(runaway + `echo $PPID > "$T/shim"; await never`))
	pids := []int{r.pid("runaway"), r.pid("shim")}
	r.must(syscall.Kill(pids[1], syscall.SIGSTOP))
	r.Revoke(grant)
	r.wantExit(grant, revoked, 128+9)
	r.wantDead(pids...)
}

func TestEmbeddedContainersEndWithTheirOwner(t *testing.T) {
	for name, start := range map[string]func(*rig){
		"that returns":   func(r *rig) { r.config.Embedded = true; r.run() },
		"that is killed": func(r *rig) { r.spawn("embedded-node") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			start(r)
			r.join()
			grant := r.launch(r.sh(runaway + `echo $PPID > "$T/shim"; await never`))
			pids := []int{r.pid("runaway"), r.pid("shim")}
			r.stop()
			if r.config.Embedded {
				r.wantDead(pids...)
			}
			r.eventually("the processes have ended", func() bool { return !alive(pids[0]) && !alive(pids[1]) })
			start(r)
			r.join(grant)
			r.wantExit(grant, lost, 128+9, "its node")
		})
	}
}

func (r *rig) launchWithin(memory units.Bytes, script string) *heddlev1.Container {
	grant := r.Grant(appA, memory)
	r.Assign(grant)
	r.must(r.start(grant, r.sh(script)))
	return grant
}

func TestMemoryOfTheWholeTreeIsLimited(t *testing.T) {
	r := startRig(t)
	exit := r.wantExit(r.launchWithin(128*units.MiB, `(setsid "$SELF" touch "$T/never" &); await never`), outOfMemory, 128+9)
	peak := units.Bytes(exit.GetPeakMemoryBytes())
	if want := regexp.QuoteMeta(peak.String()) + ".*limit is 128MiB"; peak <= 128*units.MiB ||
		!regexp.MustCompile(want).MatchString(exit.GetDiagnostics()) {
		t.Errorf("the exit is %v", exit)
	}
}

func TestAProcessWithManyThreadsCountsOnceAndSoDoItsChildren(t *testing.T) {
	r := startRig(t)
	r.wantExit(r.launchWithin(128*units.MiB, `"$SELF" many-threads true`), exited, 0)
	r.wantExit(r.launchWithin(128*units.MiB, `"$SELF" many-threads "$SELF" touch never`), outOfMemory, 128+9)
}

func TestOnlyRealMemoryCounts(t *testing.T) {
	r := startRig(t)
	for how, limit := range map[string]units.Bytes{"reserve": 128 * units.MiB, "map-file": 128 * units.MiB, "touch": 512 * units.MiB} {
		// The pause is for the shim to look, with all the memory taken.
		script := `"$SELF" ` + how + ` done | { read holding; sleep 0.5; touch done; }`
		exit := r.wantExit(r.launchWithin(limit, script), exited, 0)
		if how == "touch" && (exit.GetPeakMemoryBytes() < 256<<20 || exit.GetCpuMillis() == 0 || exit.GetMemoryMebibyteMillis() == 0) {
			t.Errorf("after touching 256MiB the exit is %v", exit)
		}
	}
}

func TestMemorySharedByForksCountsOnce(t *testing.T) {
	r := startRig(t)
	const script = `big=$(head -c 8000000 /dev/zero | tr '\0' x); for i in $(seq 20); do (sleep 0.5; true) & done; wait`
	r.wantExit(r.launchWithin(96*units.MiB, script), exited, 0)
}
