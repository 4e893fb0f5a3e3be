//go:build simulation

package simulation

import (
	"time"

	"github.com/heddle/heddle/internal/mr/mrpb"
	cluster "github.com/heddle/heddle/resourcemanager/simulation"
)

// A link is the stream between a master and a worker: late, in order, and apt to break.
type link struct {
	master   *modelMaster
	worker   *modelWorker
	up, down pipe
	closed   bool
}

type pipe struct {
	to      *cluster.Process
	pending []func()
}

func (l *link) carry(p *pipe, deliver func()) {
	p.pending = append(p.pending, deliver)
	p.to.After(l.master.job.upTo(5*time.Millisecond), func() {
		next := p.pending[0]
		p.pending = p.pending[1:]
		next()
	})
}

func (l *link) order(order *mrpb.WorkerOrder) {
	if !l.closed {
		l.carry(&l.down, func() { l.worker.obey(order) })
	}
}

func (l *link) report(report *mrpb.WorkerReport) {
	m := l.master
	switch {
	case l.closed:
	case m.job.fault(1) && m.job.chance(30):
		l.hangUp()
		l.tellMaster()
	default:
		l.carry(&l.up, func() { m.step(func() { m.logic.Receive(l.worker.Container().GetId(), report) }) })
	}
}

func (l *link) hangUp() {
	if !l.closed {
		l.closed = true
		l.carry(&l.down, func() { l.worker.Exit(mrpb.ExitDisconnected) })
	}
}

func (l *link) tellMaster() {
	m := l.master
	l.carry(&l.up, func() { m.step(func() { m.logic.Disconnected(l.worker.Container().GetId()) }) })
}
