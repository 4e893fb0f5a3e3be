//go:build bench

package bench

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// Both nodes claim room for all containers at once, so that YARN does not wait
// for heartbeats between waves. Either command fails unless every container succeeds.
func TestRaceContainers(t *testing.T) {
	const shell, mebibytes = "YARN's distributed shell", 128
	s := harness.New(t)
	containers := scaled(500)
	room := containers*mebibytes + 2048
	c := s.StartDev(harness.DevOptions{NodeMemory: fmt.Sprint(room, "MiB"), NodeCPUs: strconv.Itoa(containers + 1)})
	yarn := onYARN(s, shell, room, func(yarn *peers.YARN) {
		runIn(s, yarn.DistributedShell(t.Context(), containers, mebibytes, "true"))
	})
	race(s, "500 containers of `true`",
		onCluster(c, heddle, "run", fmt.Sprint("--containers=", containers), fmt.Sprintf("--memory=%dMiB", mebibytes), "--", "true"),
		yarn,
	).judgeSpeed(heddle, atLeast(10), shell)
}

// The daemons have never had work, which is when a JVM is smallest. The target is
// held against memory as a container's limit counts it. Resident memory would
// count the executable again for each of the NodeManager's spare shims.
func TestRaceIdleMemory(t *testing.T) {
	const (
		heddleRM, heddleNM = "Heddle's ResourceManager", "Heddle's NodeManager"
		yarnRM, yarnNM     = "YARN's ResourceManager", "YARN's NodeManager"
	)
	s := harness.New(t)
	idle := func(name string, pid func() int) contender {
		return contender{name: name, daemons: func() []int { return []int{pid()} }, run: func() { time.Sleep(2 * time.Second) }}
	}
	c := startCluster(s)
	var yarn *peers.YARN
	idleYARN := func(name string, pid func(*peers.YARN) int) contender {
		daemon := idle(name, func() int { return pid(yarn) })
		daemon.peer = true
		daemon.start = func() {
			if yarn == nil {
				yarn = startYARN(s, (cores+1)*peers.TaskMebibytes)
			}
		}
		return daemon
	}
	result := race(s, "Idle for two seconds",
		idle(heddleRM, func() int { return c.Pid("rm-1") }),
		idle(heddleNM, func() int { return c.Pid("node-1") }),
		idleYARN(yarnRM, (*peers.YARN).ResourceManagerPid),
		idleYARN(yarnNM, (*peers.YARN).NodeManagerPid),
	)
	for _, pair := range [][2]string{{heddleRM, yarnRM}, {heddleNM, yarnNM}} {
		if own, peer := pair[0], pair[1]; result.ran(peer) {
			ours, theirs := result.usage(own), result.usage(peer)
			if ours.anonymous == 0 {
				t.Fatalf("%s has ended", own)
			}
			result.judge(fmt.Sprintf("Anonymous memory of %s ÷ %s", own, peer), ratio(ours.anonymous, theirs.anonymous), atMost(0.1))
			result.judge("The same with the pages of files", ratio(ours.peak, theirs.peak), target{})
		}
	}
}
