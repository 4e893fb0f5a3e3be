package nodemanager_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/nodemanager"
)

// launchEndless starts a container that ignores SIGTERM.
func (r *rig) launchEndless() (grant *heddlev1.Container, shim, child int) {
	grant = r.launch(r.sh(`trap '' TERM; echo $PPID > "$T/shim"; sleep 600 & echo $! > "$T/child"; wait`))
	return grant, r.pid("shim"), r.pid("child")
}

func (r *rig) damage(pattern string) {
	path := r.glob(pattern)[0]
	data, err := os.ReadFile(path)
	r.must(err)
	data[30] ^= 1
	r.must(os.WriteFile(path, data, 0o600))
}

func TestContainersEndWhenStateDirIsEmptied(t *testing.T) {
	t.Run("under a running NodeManager", func(t *testing.T) {
		r := startRig(t)
		grant, _, child := r.launchEndless()
		r.must(os.Rename(r.path("state", "containers"), r.path("removed")))
		r.wantExit(grant, lost, 0, "stateDir was removed")
		r.wantDead(child)
	})
	t.Run("and the node stays the same one", func(t *testing.T) {
		r := newRig(t)
		r.config.Health.DiskInterval = 50 * time.Millisecond
		r.run()
		r.join()
		r.launchEndless()
		before, err := os.ReadFile(r.path("state", "node.json"))
		r.must(errors.Join(err, os.Rename(r.path("state"), r.path("removed"))))
		r.eventually("it has stored itself again", func() bool {
			after, _ := os.ReadFile(r.path("state", "node.json"))
			return bytes.Equal(after, before)
		})
	})
	t.Run("with no NodeManager", func(t *testing.T) {
		r := startRig(t)
		_, shim, child := r.launchEndless()
		r.stop()
		r.must(os.RemoveAll(r.path("state")))
		r.eventually("the container has ended", func() bool { return !alive(child) && !alive(shim) })
	})
	// A shim of 0.1.0 does not notice, any more than a frozen one.
	t.Run("under a shim that does not notice", func(t *testing.T) {
		r, neighbour := startRig(t), startRig(struct{ testing.TB }{t})
		_, shim, child := r.launchEndless()
		_, _, spared := neighbour.launchEndless()
		r.stop()
		r.must(syscall.Kill(shim, syscall.SIGSTOP))
		defer func() { r.must(syscall.Kill(shim, syscall.SIGCONT)) }()
		r.must(os.RemoveAll(r.path("state")))
		r.run()
		r.Accept()
		r.wantDead(child)
		if !alive(spared) {
			t.Error("another node's container was killed")
		}
	})
}

func TestContainersEndWhenStateIsDamaged(t *testing.T) {
	t.Run("the node's", func(t *testing.T) {
		r := startRig(t)
		_, _, child := r.launchEndless()
		r.stop()
		r.damage("state/node.json")
		wantWords(t, fmt.Sprint(nodemanager.Run(r.Context(), r.config)), "node.json is damaged: remove it")
		r.wantDead(child)
	})
	t.Run("the container's", func(t *testing.T) {
		r := startRig(t)
		grant, _, child := r.launchEndless()
		r.stop()
		r.damage("state/containers/*/container.json")
		r.run()
		r.join(grant)
		r.wantExit(grant, lost, 137, "container.json is damaged")
		r.wantDead(child)
	})
	t.Run("that of a shim that is killed", func(t *testing.T) {
		r := startRig(t)
		grant, shim, child := r.launchEndless()
		r.must(syscall.Kill(shim, syscall.SIGSTOP))
		r.damage("state/containers/*/status")
		r.must(syscall.Kill(shim, syscall.SIGKILL))
		r.wantExit(grant, lost, 0, "status is damaged")
		r.wantDead(child)
	})
}
