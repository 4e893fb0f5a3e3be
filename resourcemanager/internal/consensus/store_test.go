package consensus

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
)

// A gatedLog writes entries only while gate is unlocked, and terms only while termGate is.
type gatedLog struct {
	raft.LogStore
	raft.StableStore
	gate, termGate sync.Mutex
}

func (g *gatedLog) SetUint64(key []byte, value uint64) error {
	g.termGate.Lock()
	defer g.termGate.Unlock()
	return g.StableStore.SetUint64(key, value)
}

func (g *gatedLog) StoreLogs(entries []*raft.Log) error {
	g.gate.Lock()
	defer g.gate.Unlock()
	return g.LogStore.StoreLogs(entries)
}

type memoryRecord struct{ data []byte }

func (*memoryRecord) Prepare(context.Context) error { return nil }
func (*memoryRecord) String() string                { return "memory" }

func (r *memoryRecord) Read(context.Context) ([]byte, error) {
	if r.data == nil {
		return nil, fs.ErrNotExist
	}
	return r.data, nil
}

func (r *memoryRecord) Write(_ context.Context, data []byte) error {
	r.data = data
	return nil
}

type stateless struct{}

func (stateless) Apply([]Entry)             {}
func (stateless) Snapshot() ([]byte, error) { return nil, nil }
func (stateless) Restore([]byte) error      { return nil }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A trio is three members whose logs have gates.
type trio struct {
	t     *testing.T
	ctx   context.Context
	nodes map[string]*Node
	logs  map[string]*gatedLog
}

func startTrio(t *testing.T) trio {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	pki, addresses, listeners := identitytest.New(t), map[string]string{}, map[string]net.Listener{}
	for _, name := range []string{"rm-1", "rm-2", "rm-3"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		t.Cleanup(func() { listener.Close() })
		addresses[name] = listener.Addr().String()
		forRaft, _ := Split(listener)
		listeners[name] = forRaft()
	}
	c := trio{t, ctx, map[string]*Node{}, map[string]*gatedLog{}}
	for name, listener := range listeners {
		config := Config{
			Credentials: pki.Credentials(identity.Identity{Role: identity.ResourceManager, Name: name}), Addresses: addresses, Listener: listener,
			Dir: t.TempDir(), Record: new(memoryRecord), ElectionTimeout: 200 * time.Millisecond,
			SnapshotAfter: 4096, Log: slog.New(slog.DiscardHandler),
		}
		o, err := config.open(ctx)
		check(t, err)
		c.logs[name] = &gatedLog{LogStore: o.dir, StableStore: o.dir}
		c.nodes[name], err = startOn(o, c.logs[name], c.logs[name], config, stateless{})
		check(t, err)
		t.Cleanup(func() { c.nodes[name].Close() })
	}
	return c
}

func (c trio) await(what string, holds func() bool) {
	for !holds() {
		time.Sleep(catchUpCheck)
		if c.ctx.Err() != nil {
			c.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (c trio) leaderBut(leftOut string) (leader string) {
	c.await("a leader", func() bool {
		for name, n := range c.nodes {
			if name != leftOut && n.Status().Leader == name {
				leader = name
			}
		}
		return leader != ""
	})
	return leader
}

func TestCandidateThatStillKnowsALeaderStartsAgain(t *testing.T) {
	c := startTrio(t)
	for name, n := range c.nodes {
		c.await(name+" to follow", func() bool { return n.Status().Leader != "" && n.Problem() == nil })
	}
	// One member stops and the other may not vote, so no election ends.
	candidate, sender := c.nodes["rm-1"], c.nodes["rm-2"]
	sender.standing.Store(&Standing{VoteFrom: math.MaxUint64})
	c.nodes["rm-3"].fail(errClosed)
	to, _ := candidate.Member("rm-1")
	from := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte("rm-2"), Addr: []byte("rm-2")}
	address, calls := raft.ServerAddress("rm-1@"+to.Address), sender.transport.NetworkTransport
	c.await("it to stop", func() bool {
		if leader, _ := candidate.raft.LeaderWithID(); leader == "" || candidate.raft.State() != raft.Candidate {
			term := candidate.raft.CurrentTerm()
			check(t, calls.TimeoutNow("rm-1", address, &raft.TimeoutNowRequest{RPCHeader: from}, new(raft.TimeoutNowResponse)))
			heartbeat := &raft.AppendEntriesRequest{RPCHeader: from, Term: term + 1}
			c.await("its election", func() bool { return candidate.raft.CurrentTerm() > term })
			check(t, calls.AppendEntries("rm-1", address, heartbeat, new(raft.AppendEntriesResponse)))
		}
		return candidate.running.Err() != nil
	})
	if cause := context.Cause(candidate.running); !errors.Is(cause, ErrStartAgain) {
		t.Errorf("it stopped with %v", cause)
	}
}

// stallOthers locks a gate of each follower for longer than one try with each of them takes.
func (c trio) stallOthers(leader *Node, gateOf func(name string) *sync.Mutex) (mended *atomic.Bool) {
	mended = new(atomic.Bool)
	for name, n := range c.nodes {
		if n != leader {
			gateOf(name).Lock()
			time.AfterFunc(4*leader.config.ElectionTimeout, func() {
				mended.Store(true)
				gateOf(name).Unlock()
			})
		}
	}
	return mended
}

func TestHandOverOutlastsAStallOfTheOthers(t *testing.T) {
	for when, stall := range map[string]func(trio, *Node) (mended *atomic.Bool){
		"before they catch up": func(c trio, leader *Node) *atomic.Bool {
			mended := c.stallOthers(leader, func(name string) *sync.Mutex { return &c.logs[name].gate })
			term, last := leader.raft.CurrentTerm(), leader.raft.LastIndex()
			leader.raft.Apply([]byte("which the others lack"), 0)
			c.await("the entry", func() bool { return leader.raft.LastIndex() > last || !leader.leads(term) })
			return mended
		},
		"as they stand for election": func(c trio, leader *Node) *atomic.Bool {
			return c.stallOthers(leader, func(name string) *sync.Mutex { return &c.logs[name].termGate })
		},
	} {
		t.Run(when, func(t *testing.T) {
			c := startTrio(t)
			// A busy machine may hold an election of its own, or stall for longer than a handover lasts.
			for handedOver := false; !handedOver; check(t, c.ctx.Err()) {
				leader := c.nodes[c.leaderBut("")]
				term := leader.raft.CurrentTerm()
				if leader.raft.Barrier(0).Error() != nil || len(leader.awaitSuccessors(c.ctx)) < 2 {
					continue
				}
				mended := stall(c, leader)
				leader.HandOver()
				handedOver = mended.Load() && !leader.leads(term)
			}
		})
	}
}

func TestHandOverPassesOverAVoterThatStoresNothing(t *testing.T) {
	c := startTrio(t)
	name := c.leaderBut("")
	stalled := "rm-1" // Raft would choose the first.
	if name == stalled {
		stalled = "rm-2"
	}
	c.logs[stalled].gate.Lock()
	defer c.logs[stalled].gate.Unlock()
	c.await("a leader whose only successor is the third", func() bool {
		leader := c.nodes[c.leaderBut(stalled)]
		if leader.raft.Barrier(0).Error() != nil {
			return false
		}
		successors := leader.awaitSuccessors(c.ctx)
		if slices.ContainsFunc(successors, func(s raft.Server) bool { return string(s.ID) == stalled }) {
			t.Fatalf("%s may succeed, without the last entry", stalled)
		}
		return len(successors) == 1
	})
}

func TestLeaderWhoseDiskHangsIsReplaced(t *testing.T) {
	c := startTrio(t)
	ctx, nodes, logs := c.ctx, c.nodes, c.logs
	// A busy machine may hold an election of its own, which proves nothing.
	for {
		name := c.leaderBut("")
		hung, entries := nodes[name], make(chan []byte, 2)
		entries <- []byte("never written")
		entries <- []byte("never taken")
		logs[name].gate.Lock()
		mend := sync.OnceFunc(logs[name].gate.Unlock)
		defer mend()
		if err := hung.Lead(ctx, Term{hung.Status().Term, hung.Members()}, entries); errors.Is(err, errStalled) {
			c.leaderBut(name)
			if !errors.Is(hung.Problem(), errStalled) {
				t.Error("it does not say that its disk hangs")
			}
			mend()
			c.await("it to follow", func() bool { return hung.Problem() == nil && hung.Status().Leader != "" })
			return
		}
		mend()
		check(t, ctx.Err())
	}
}
