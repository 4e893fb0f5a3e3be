package consensus

import (
	"errors"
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
	raft  atomic.Pointer[raft.Raft]
	store *store

	mu       sync.Mutex
	contacts map[string]contact
}

// A contact is what a leader knows of a follower from its answers.
type contact struct {
	answered time.Time
	// matched is the last entry that it has been seen to hold, by the leader of term.
	matched, term uint64
}

func newTransport(layer *streamLayer, store *store, logger hclog.Logger) *transport {
	return &transport{store: store, contacts: map[string]contact{},
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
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
func (t *transport) AppendEntries(
	id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	isHeartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	for {
		err := errStalled
		if !t.store.hangs() { // A leader whose disk hangs falls silent, so that the others replace it.
			err = t.NetworkTransport.AppendEntries(id, target, request, response)
		}
		if err == nil {
			t.noteAnswer(string(id), request, response.Success && !isHeartbeat)
			return nil
		}
		if isHeartbeat || !t.owes(target, request.Term) {
			return err
		}
		time.Sleep(resendPause)
	}
}

func (t *transport) noteAnswer(name string, request *raft.AppendEntriesRequest, stored bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.contacts[name]
	c.answered = time.Now()
	if stored {
		c.matched, c.term = request.PrevLogEntry+uint64(len(request.Entries)), request.Term
	}
	t.contacts[name] = c
}

// RequestPreVote keeps a member that cannot write from standing for election. It could win, and commit nothing.
func (t *transport) RequestPreVote(
	id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	if t.store.failsToWrite() {
		return errors.New("this ResourceManager does not stand, since it cannot write to its dataDir")
	}
	if err := t.NetworkTransport.RequestPreVote(id, target, request, response); err != nil || response.Granted {
		return err
	}
	// See RequestVote. A pre-vote must name a voter, so it names its receiver.
	again := *request
	again.ID = []byte(id)
	return t.NetworkTransport.RequestPreVote(id, target, &again, response)
}

// RequestVote leaves out the candidate's id, which the library uses only to refuse one
// that is no voter in the receiver's log. The Raft algorithm has no such rule. With it,
// a member that has missed another's promotion could never elect that one, nor win
// against its longer log, and the loss of the leader would stop the cluster.
func (t *transport) RequestVote(
	id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	unnamed := *request
	unnamed.ID = nil
	return t.NetworkTransport.RequestVote(id, target, &unnamed, response)
}

func (t *transport) leads() bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader
}

func (t *transport) owes(target raft.ServerAddress, term uint64) bool {
	r := t.raft.Load()
	return t.leads() && r.CurrentTerm() == term &&
		slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.Address == target })
}

func (t *transport) contact(name string) contact {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.contacts[name]
}

// matchedIn has the last entry that each member has been seen to hold in a term.
func (t *transport) matchedIn(term uint64) map[string]uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	matched := map[string]uint64{}
	for name, c := range t.contacts {
		if c.term == term {
			matched[name] = c.matched
		}
	}
	return matched
}

func (t *transport) forget(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.contacts, name)
}
