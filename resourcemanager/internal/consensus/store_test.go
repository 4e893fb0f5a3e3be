package consensus

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
)

// A gatedLog writes only while its gate is unlocked.
type gatedLog struct {
	raft.LogStore
	gate sync.Mutex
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

func TestLeaderWhoseDiskHangsIsReplaced(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	pki, addresses, listeners := identitytest.New(t), map[string]string{}, map[string]net.Listener{}
	for _, name := range []string{"rm-1", "rm-2", "rm-3"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer listener.Close()
		addresses[name] = listener.Addr().String()
		forRaft, _ := Split(listener)
		listeners[name] = forRaft()
	}
	nodes, logs := map[string]*Node{}, map[string]*gatedLog{}
	for name, listener := range listeners {
		config := Config{
			Credentials: pki.Credentials(identity.Identity{Role: identity.ResourceManager, Name: name}), Addresses: addresses, Listener: listener,
			Dir: t.TempDir(), Record: new(memoryRecord), ElectionTimeout: 200 * time.Millisecond,
			SnapshotAfter: 4096, Log: slog.New(slog.DiscardHandler),
		}
		o, err := config.open(ctx)
		check(t, err)
		logs[name] = &gatedLog{LogStore: o.dir}
		nodes[name], err = startOn(o, logs[name], config, stateless{})
		check(t, err)
		defer nodes[name].Close()
	}
	await := func(what string, holds func() bool) {
		for !holds() {
			time.Sleep(catchUpCheck)
			if ctx.Err() != nil {
				t.Fatalf("waited in vain for %s", what)
			}
		}
	}
	leaderBut := func(leftOut string) (leader string) {
		await("a leader", func() bool {
			for name, n := range nodes {
				if name != leftOut && n.Status().Leader == name {
					leader = name
				}
			}
			return leader != ""
		})
		return leader
	}

	// A busy machine may hold an election of its own, which proves nothing.
	for {
		name := leaderBut("")
		hung, entries := nodes[name], make(chan []byte, 2)
		entries <- []byte("never written")
		entries <- []byte("never taken")
		logs[name].gate.Lock()
		mend := sync.OnceFunc(logs[name].gate.Unlock)
		defer mend()
		if err := hung.Lead(ctx, Term{hung.Status().Term, hung.Members()}, entries); errors.Is(err, errStalled) {
			leaderBut(name)
			if !errors.Is(hung.Problem(), errStalled) {
				t.Error("it does not say that its disk hangs")
			}
			mend()
			await("it to follow", func() bool { return hung.Problem() == nil && hung.Status().Leader != "" })
			return
		}
		mend()
		check(t, ctx.Err())
	}
}
