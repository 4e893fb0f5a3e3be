//go:build simulation

package simulation

import (
	"errors"
	"time"

	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
)

const (
	retryPause = 150 * time.Millisecond
	// A peer gives a stream up after this many heartbeats with no sign of the leader.
	silentBeats = 3
)

// call models a unary RPC that is tried until the leader answers. Tries are lost,
// answered twice, and overtaken by later ones.
func call[T any](w *World, from *actor, start func(*leader.Leader, func(T, error)), done func(T, error)) {
	answered := false
	reply := func(result T, err error) {
		if w.mishap(0.15) || w.isCut(from) {
			return
		}
		w.after(from, w.latency(), func() {
			if !answered && !failover.Retryable(err) {
				answered = true
				done(result, err)
			}
		})
	}
	send := func(delay time.Duration) {
		v := w.raft.guess()
		w.after(v.process, delay, func() {
			if v.leader != nil {
				v.act(func(l *leader.Leader) { start(l, reply) })
			}
		})
	}
	var try func()
	try = func() {
		if answered {
			return
		}
		if !w.isCut(from) && !w.mishap(0.1) {
			send(w.latency())
		}
		if !w.isCut(from) && w.mishap(0.1) {
			send(w.between(0, 15*time.Second))
		}
		w.after(from, 2*retryPause, try)
	}
	try()
}

// A link models [failover.Link]: a two-way stream to the leader that opens again
// whenever it breaks.
type link[Up, Down any] struct {
	*World
	owner   *actor
	hello   func() *Up
	next    func() *Up
	receive func(*Down) error
	refused func(error)
	// attach gives a hello to the leader, and returns the leader's methods for the stream.
	attach func(*leader.Leader, *Up, leader.Stream[Down]) (deliver func(*Up), gone func())

	current *stream[Up, Down]
	silence int
}

// A stream delivers in order, up to the first message that is lost.
type stream[Up, Down any] struct {
	*link[Up, Down]
	voter    *voter
	process  *actor
	leader   *leader.Leader
	deliver  func(*Up)
	gone     func()
	welcomed bool
	stalled  bool
	// When the last message each way arrives.
	up, down time.Duration
}

func (k *link[Up, Down]) start() {
	k.dial()
	k.every(k.owner, failover.PeerHeartbeat, func() {
		s := k.current
		if s == nil {
			return
		}
		k.silence++
		if s.welcomed && !s.stalled && !s.process.isDead() && s.process.thaws() <= k.elapsed {
			k.silence = 0
		}
		if k.silence >= silentBeats {
			k.hangUp()
		} else {
			k.wake()
		}
	})
}

func (k *link[Up, Down]) dial() {
	if k.mishap(0.1) { // The real search asks several at once, and keeps one.
		k.open(k.between(0, time.Second)).abandon()
	}
	k.current, k.silence = k.open(0), 0
}

func (k *link[Up, Down]) open(delay time.Duration) *stream[Up, Down] {
	v := k.raft.guess()
	s := &stream[Up, Down]{link: k, voter: v, process: v.process, up: k.elapsed + delay}
	hello := k.hello()
	s.carry(&s.up, s.process, func() {
		s.leader = v.leader
		if s.leader == nil {
			s.Close(leader.ErrNotLeader)
			return
		}
		v.act(func(l *leader.Leader) { s.deliver, s.gone = k.attach(l, hello, s) })
	})
	return s
}

func (k *link[Up, Down]) hangUp() {
	k.current.abandon()
	k.current = nil
	k.after(k.owner, k.between(0, retryPause), k.dial)
}

// wake sends what the owner has to say.
func (k *link[Up, Down]) wake() {
	if s := k.current; s != nil && s.welcomed {
		message := k.next()
		s.toLeader(func() { s.deliver(message) })
	}
}

func (s *stream[Up, Down]) carry(last *time.Duration, to *actor, arrive func()) {
	s.stalled = s.stalled || s.isCut(s.owner) || s.mishap(0.003)
	if !s.stalled {
		*last = max(*last, s.elapsed+s.latency())
		s.after(to, *last-s.elapsed, arrive)
	}
}

func (s *stream[Up, Down]) toLeader(change func()) {
	s.carry(&s.up, s.process, func() {
		if s.leader != nil && s.voter.leader == s.leader {
			s.voter.act(func(*leader.Leader) { change() })
		}
	})
}

func (s *stream[Up, Down]) abandon() { s.toLeader(func() { s.gone() }) }

// Send implements [leader.Stream].
func (s *stream[Up, Down]) Send(message *Down) {
	s.carry(&s.down, s.owner, func() {
		if s.current != s {
			return
		}
		if err := s.receive(message); errors.Is(err, failover.ErrStaleLeader) {
			s.hangUp()
		} else if !s.welcomed {
			s.welcomed = true
			s.wake()
		}
	})
}

// Close implements [leader.Stream].
func (s *stream[Up, Down]) Close(cause error) {
	s.carry(&s.down, s.owner, func() {
		switch {
		case s.current != s:
		case failover.Retryable(cause):
			s.hangUp()
		default:
			s.current = nil
			s.refused(cause)
		}
	})
}
