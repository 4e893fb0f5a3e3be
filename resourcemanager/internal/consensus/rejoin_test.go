package consensus

import (
	"context"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
)

// The cluster has grown from this member alone, and its copy of the log broke off after the first entry.
func TestMemberThatIsCopyingTheLogNeitherStandsNorVotes(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	config := Config{
		Credentials: identitytest.New(t).Credentials(identity.Identity{Role: identity.ResourceManager, Name: "rm-1"}),
		Addresses:   map[string]string{"rm-1": listener.Addr().String(), "rm-2": "127.0.0.1:1", "rm-3": "127.0.0.1:2"},
		Listener:    listener, Dir: t.TempDir(), Record: new(memoryRecord),
		ElectionTimeout: 10 * time.Millisecond, SnapshotAfter: 4096, Log: slog.New(slog.DiscardHandler),
	}
	const term, voteFrom = 7, 900
	o, err := config.open(t.Context())
	check(t, err)
	alone := raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{config.self().server()}})
	check(t, storeOrigin(o.dir, history{Founders: "rm-1"}, term, voteFrom))
	check(t, o.dir.StoreLog(&raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: alone}))
	check(t, o.dir.Close())

	n, err := Start(t.Context(), config, stateless{})
	check(t, err)
	defer n.Close()
	time.Sleep(30 * config.ElectionTimeout)
	if status := n.Status(); status.Term != term || status.Leader != "" {
		t.Errorf("it has held an election: %+v", status)
	}
	if err := n.store.SetUint64([]byte("LastVoteTerm"), term); err == nil {
		t.Error("it can store a vote")
	}
}

// The leader, rm-2, committed the promotion of rm-3 with that one alone, and is gone.
func TestMemberThatMissedAPromotionElectsThePromoted(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	pki, addresses, listeners := identitytest.New(t), map[string]string{}, map[string]net.Listener{}
	var after raft.Configuration
	for _, name := range []string{"rm-1", "rm-2", "rm-3"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer listener.Close()
		addresses[name], listeners[name] = listener.Addr().String(), listener
		after.Servers = append(after.Servers, Member{Name: name, Address: addresses[name]}.server())
	}
	before := after.Clone()
	before.Servers[2].Suffrage = raft.Nonvoter
	var nodes []*Node
	for name, log := range map[string][]raft.Configuration{"rm-1": {after, before}, "rm-3": {after, before, after}} {
		forRaft, _ := Split(listeners[name])
		config := Config{
			Credentials: pki.Credentials(identity.Identity{Role: identity.ResourceManager, Name: name}),
			Addresses:   addresses, Listener: forRaft(), Dir: t.TempDir(), Record: new(memoryRecord),
			ElectionTimeout: 200 * time.Millisecond, SnapshotAfter: 4096, Log: slog.New(slog.DiscardHandler),
		}
		o, err := config.open(ctx)
		check(t, err)
		check(t, storeOrigin(o.dir, config.founding(), 2, 0))
		for i, members := range log {
			check(t, o.dir.StoreLog(&raft.Log{Index: uint64(i + 1), Term: 2, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members)}))
		}
		check(t, o.dir.Close())
		n, err := Start(ctx, config, stateless{})
		check(t, err)
		defer n.Close()
		nodes = append(nodes, n)
	}
	for nodes[0].Status().Leader == "" || nodes[1].Status().Leader == "" {
		if !sleep(ctx, catchUpCheck) {
			t.Fatal("two of three have their data, and elect nobody")
		}
	}
}
