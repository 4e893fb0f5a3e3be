//go:build simulation

package simulation

import (
	"strconv"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

func (w *World) scheduleFault() {
	w.After(w.between(0, 4*time.Second), func() {
		if !w.isFaulty() {
			return
		}
		faults := []func(){w.crashVoter, w.freezeVoter, w.cutVoter, w.callElection, w.loseDisk, w.fillDisk}
		if w.options.SpareNodes {
			faults = append(faults, w.suspendAll)
		} else {
			faults = append(faults, w.restartManager, w.rebootNode, w.freezeNode, w.cutNode, w.makeNodeUnhealthy, w.harmProcess, w.harmProcess)
		}
		pick(w, faults)()
		w.scheduleFault()
	})
}

// outage is as likely to be within the liveness timeouts as beyond them.
func (w *World) outage() time.Duration {
	if w.rand.IntN(2) == 0 {
		return w.between(10*time.Millisecond, 3*time.Second)
	}
	return w.between(8*time.Second, 16*time.Second)
}

func (w *World) freeze(what string, a *actor) {
	outage := w.outage()
	w.Logf("FAULT %s is frozen for %v", what, outage)
	a.frozenUntil = max(a.frozenUntil, w.elapsed+outage)
}

func (w *World) cut(what string, a *actor) {
	outage := w.outage()
	w.Logf("FAULT %s is cut off for %v", what, outage)
	a.cutUntil = max(a.cutUntil, w.elapsed+outage)
}

func (w *World) crashVoter() { w.raft.guess().crash() }

func (v *voter) crash() {
	if v.process.dead {
		return
	}
	v.Logf("FAULT %s crashes", v.name)
	v.process.dead = true
	if v.elected == v {
		v.depose()
	}
	v.leader = nil
	v.After(v.outage(), v.boot)
}

func (w *World) freezeVoter() {
	v := w.raft.guess()
	w.freeze(v.name, v.process)
}

// cutVoter parts a voter from the others, but not from those it has been leading.
func (w *World) cutVoter() {
	v := w.raft.guess()
	w.cut(v.name, v.process)
}

func (w *World) callElection() {
	w.Logf("FAULT an election is called")
	w.raft.callElection()
}

// suspendAll is a machine that runs the whole cluster going to sleep. Even the
// elections stop, so the leader wakes in the same term.
func (w *World) suspendAll() {
	until := w.elapsed + w.outage()
	w.Logf("FAULT everything is suspended until %v", until)
	actors := []*actor{w.outside}
	for _, v := range w.raft.voters {
		actors = append(actors, v.process)
	}
	for _, n := range w.nodes {
		actors = append(actors, n.machine)
	}
	for _, a := range actors {
		a.frozenUntil = max(a.frozenUntil, until)
	}
}

func (w *World) restartManager() {
	if n := pick(w, w.nodes); !n.manager.dead {
		w.Logf("FAULT the NodeManager of %s restarts", n.name)
		n.stopManager()
	}
}

// restartQuickly replaces the NodeManager of the first node, with no outage to speak of.
func (w *World) restartQuickly() {
	n := w.nodes[0]
	if !n.manager.dead {
		n.Logf("FAULT the NodeManager of %s restarts at once", n.name)
		n.manager.dead = true
		n.After(n.latency(), n.startManager)
	}
}

func (n *node) stopManager() {
	n.manager.dead = true
	n.port += n.rand.IntN(2)
	n.After(n.outage(), n.startManager)
}

func (w *World) rebootNode() {
	n, wiped := pick(w, w.nodes), w.rand.IntN(2) == 0
	if n.manager.dead {
		return
	}
	w.Logf("FAULT %s reboots (wiped: %t)", n.name, wiped)
	n.stopManager()
	for _, c := range state.InOrder(n.containers) {
		n.end(c, heddlev1.ExitCause_EXIT_CAUSE_LOST, 0)
	}
	if wiped {
		n.format()
	}
}

func (w *World) freezeNode() {
	n := pick(w, w.nodes)
	w.freeze(n.name, n.machine)
}

func (w *World) cutNode() {
	n := pick(w, w.nodes)
	w.cut(n.name, n.machine)
}

func (w *World) makeNodeUnhealthy() {
	n := pick(w, w.nodes)
	w.Logf("FAULT %s is unhealthy", n.name)
	n.problem = "its disk is full"
	w.After(w.outage(), func() { n.problem = "" })
}

func (w *World) harmProcess() {
	var processes []*Process
	for _, n := range w.nodes {
		for _, c := range state.InOrder(n.containers) {
			if c.process != nil && c.process.Alive() {
				processes = append(processes, c.process)
			}
		}
	}
	if len(processes) == 0 {
		return
	}
	p := pick(w, processes)
	name := "container " + strconv.FormatUint(p.Container().GetId(), 10)
	switch w.rand.IntN(3) {
	case 0:
		w.Logf("FAULT %s is killed", name)
		p.Kill()
	case 1:
		w.freeze(name, p.actor)
	default:
		w.cut(name, p.actor)
	}
}
