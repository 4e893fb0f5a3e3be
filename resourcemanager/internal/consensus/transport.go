package consensus

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	callTimeout = 3 * time.Second
	resendPause = 50 * time.Millisecond
	idleConns   = 3
)

// transport embeds Raft's own by its concrete type, which keeps pre-vote on.
type transport struct {
	*raft.NetworkTransport
	raft atomic.Pointer[raft.Raft]
	// stalled silences a leader, so that the others replace it.
	stalled func() bool

	mu       sync.Mutex
	contacts map[string]contact
}

// A contact is what a leader knows of a follower from its answers.
type contact struct {
	answered time.Time
	// matched is the last entry that it has been seen to hold.
	matched uint64
}

func newTransport(layer *streamLayer, stalled func() bool, logger hclog.Logger) *transport {
	return &transport{stalled: stalled, contacts: map[string]contact{}, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: layer, Logger: logger, MaxPool: idleConns, Timeout: callTimeout, MsgpackUseNewTimeFormat: true,
		// This turns off Raft's pipeline, which stops reading answers at the first
		// refusal. Its sender can then block for good, and with it both that
		// voter's replication and any shutdown. Entries are still sent in batches.
		MaxRPCsInFlight: 1,
	})}
}

// AppendEntries keeps resending entries to a member for as long as the term lasts.
// Left to itself Raft backs off for up to ten seconds, during which a voter that
// has returned is no help to the quorum.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	isHeartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	for {
		err := errStalled
		if !t.stalled() {
			err = t.NetworkTransport.AppendEntries(id, target, request, response)
		}
		if err == nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			c := t.contacts[string(id)]
			if c.answered = time.Now(); response.Success && !isHeartbeat {
				c.matched = request.PrevLogEntry + uint64(len(request.Entries))
			}
			t.contacts[string(id)] = c
			return nil
		}
		if isHeartbeat || !t.owes(target, request.Term) {
			return err
		}
		time.Sleep(resendPause)
	}
}

func (t *transport) owes(target raft.ServerAddress, term uint64) bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.Address == target })
}

func (t *transport) contact(name string) contact {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.contacts[name]
}

func (t *transport) forget(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.contacts, name)
}
