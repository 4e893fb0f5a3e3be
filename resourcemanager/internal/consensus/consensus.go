package consensus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager/internal/datadir"
)

// Config describes one voter.
type Config struct {
	// Credentials also give its name.
	Credentials *identity.Credentials
	// Addresses has this voter and others, by name. Without Join, they found a
	// cluster if none of them has data. Later the log says who is a member.
	Addresses map[string]string
	// Join makes a voter with no data wait to be added to a cluster.
	Join  bool
	Build Build
	// Listener brings the connections of other voters. See [Split].
	Listener net.Listener
	Dir      string
	Record   Record
	// SkipSync is as in [datadir.Dir].
	SkipSync func() bool
	// ElectionTimeout is how long a leader may be silent.
	ElectionTimeout time.Duration
	// SnapshotAfter is how many entries call for a snapshot, and how many are kept behind it.
	SnapshotAfter uint64
	Log           *slog.Logger
}

// ErrStartAgain is wrapped by [Node.Close] if the member has stopped in order to be
// started again, with an empty machine.
var ErrStartAgain = errors.New("the ResourceManager must read its dataDir again")

// A Node is one member.
type Node struct {
	config    Config
	raft      *raft.Raft
	store     *store
	layer     *streamLayer
	transport *transport

	// running ends, with the cause that fail is given, when the member must stop.
	running    context.Context
	fail       context.CancelCauseFunc
	background sync.WaitGroup

	standing atomic.Pointer[Standing]
	// ticket ties an admission to this start.
	ticket string
	// leavingWait lets a waiting member either found the cluster or be admitted.
	leavingWait sync.Mutex
	// changing is held while a change of the members is checked and made.
	changing    sync.Mutex
	lag         lagMeter
	commitHangs atomic.Bool
}

const (
	// snapshotCheck, for each entry of SnapshotAfter, is how often Raft looks whether one is due.
	snapshotCheck = time.Millisecond
	noElections   = 10 * 365 * 24 * time.Hour
)

var errClosed = errors.New("the ResourceManager is stopping")

// Start opens or makes the member's data, restores machine from it, and joins the others.
func Start(ctx context.Context, config Config, machine Machine) (*Node, error) {
	o, err := config.open(ctx)
	if err != nil {
		return nil, err
	}
	o.dir.SkipSync = config.SkipSync
	log, _ := raft.NewLogCache(cachedEntries, o.dir) // It refuses only a size below one.
	return startOn(o, log, o.dir, config, machine)
}

func startOn(o opening, log raft.LogStore, stable raft.StableStore, config Config, machine Machine) (*Node, error) {
	n := &Node{config: config, ticket: rand.Text()}
	n.running, n.fail = context.WithCancelCause(context.Background())
	n.standing.Store(&o.standing)
	n.store = &store{
		LogStore: log, StableStore: stable, dir: o.dir, log: config.Log, limit: stallTimeouts * config.ElectionTimeout,
		running: n.running, fail: n.fail, mayVote: n.mayVote,
		leads: func() bool { return n.transport.leads() },
	}
	settings := config.raftSettings()
	isCopying := n.isCopying()
	if isCopying {
		// An early part of the log may name it as the only voter. Each election that it
		// then held would fail, and raise its term above that of the true leader.
		settings.HeartbeatTimeout, settings.ElectionTimeout = noElections, noElections
	}
	n.layer = newStreamLayer(n.running, config, o.history, n)
	n.transport = newTransport(n.layer, n.store, settings.Logger)
	if err := n.startRaft(settings, machine, o); err != nil {
		n.fail(errClosed)
		return nil, errors.Join(err, n.Close())
	}
	go n.layer.serve()
	n.background.Go(func() { n.enter(o.mayFound) })
	if isCopying {
		n.background.Go(n.resumeElections)
	}
	n.background.Go(n.keepRecord)
	n.background.Go(n.watch)
	n.background.Go(n.survey)
	n.background.Go(n.probeDisk)
	return n, nil
}

// listed returns the members that the configuration names.
func (c Config) listed() (members []Member) {
	for _, name := range slices.Sorted(maps.Keys(c.Addresses)) {
		members = append(members, Member{Name: name, Address: c.Addresses[name]})
	}
	return members
}

func (c Config) self() Member {
	return Member{Name: c.Credentials.Name, Address: c.Addresses[c.Credentials.Name]}
}

func (c Config) raftSettings() *raft.Config {
	settings := raft.DefaultConfig()
	settings.LocalID, settings.Logger, settings.NoLegacyTelemetry = raft.ServerID(c.Credentials.Name), raftLogger(c.Log), true
	settings.SnapshotThreshold, settings.TrailingLogs = c.SnapshotAfter, c.SnapshotAfter
	settings.SnapshotInterval = time.Duration(c.SnapshotAfter) * snapshotCheck
	settings.HeartbeatTimeout, settings.ElectionTimeout = c.ElectionTimeout, c.ElectionTimeout
	settings.LeaderLeaseTimeout = c.ElectionTimeout - time.Millisecond // It leaves room for standAtOnce.
	return settings
}

func (n *Node) startRaft(settings *raft.Config, machine Machine, o opening) (err error) {
	adapter := &fsm{machine: machine}
	// The store may end the goroutine that calls it.
	var starting sync.WaitGroup
	starting.Go(func() {
		n.raft, err = raft.NewRaft(settings, adapter, n.store, n.store, snapshotStore{o.dir.Snapshots(), n.fail}, n.transport)
	})
	starting.Wait()
	if n.raft == nil {
		return fmt.Errorf("open the Raft state in %s: %w", n.config.Dir, errors.Join(err, adapter.restoreErr, context.Cause(n.running)))
	}
	n.transport.raft.Store(n.raft)

	if n.isCopying() {
		return nil // Its log does not say yet who the members are.
	}
	// Others with this list and no data would found a second cluster.
	if listed := n.config.founding(); !n.config.Join && o.history == foundedBy(n.Members()) && o.history != listed {
		return fmt.Errorf("%s belongs to a cluster of %s, but resourceManagers lists %s: "+
			"change the members with heddle cluster add and remove, or if that has been done, set join: true",
			n.config.Dir, o.history.Founders, listed.Founders)
	}
	if o.mayFound && len(n.config.Addresses) == 1 {
		if err := n.found(); err != nil {
			return err
		}
		// No other member would remember this cluster, so nothing is acknowledged before the record.
		if err := n.writeRecord(n.membership()); err != nil {
			return fmt.Errorf("record the founding in the cluster store: %w", err)
		}
	}
	if n.Alone() {
		return n.standAtOnce()
	}
	return nil
}

// standAtOnce spares a lone voter the wait for a leader that cannot exist. Raft
// looks at its timer afresh whenever the timeout is shortened.
func (n *Node) standAtOnce() error {
	settings := n.raft.ReloadableConfig()
	settings.HeartbeatTimeout -= time.Millisecond
	return n.raft.ReloadConfig(settings)
}

// A Term is one unbroken stretch of leading, among the same members.
type Term struct {
	Number  uint64
	members []Member
}

// Alone reports whether no other member exists that could become leader.
func (t Term) Alone() bool { return len(t.members) == 1 }

func (t Term) has(name string) bool {
	return slices.ContainsFunc(t.members, func(m Member) bool { return m.Name == name })
}

// AwaitLead waits until this member leads and its machine has applied every
// earlier entry. It returns false if ctx ends first.
func (n *Node) AwaitLead(ctx context.Context) (_ Term, ok bool) {
	for ctx.Err() == nil {
		term := n.raft.CurrentTerm()
		if n.raft.State() == raft.Leader && !n.store.hangs() && await(ctx, n.raft.Barrier(n.store.limit)) == nil && n.leads(term) {
			n.commitHangs.Store(false)
			return Term{term, n.Members()}, true
		}
		select {
		case <-n.raft.LeaderCh():
		case <-time.After(watchInterval):
		case <-ctx.Done():
		}
	}
	return Term{}, false
}

// await bounds the wait for a future, which Raft does not.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (n *Node) leads(term uint64) bool {
	return n.raft.State() == raft.Leader && n.raft.CurrentTerm() == term
}

// Lead appends entries to the log, in order, until one fails, the term is lost,
// a member is added, nothing can be committed or ctx ends, and returns which.
// An entry that failed may still be committed.
func (n *Node) Lead(ctx context.Context, term Term, entries <-chan []byte) error {
	ctx, stop := context.WithCancelCause(ctx)
	var keeping sync.WaitGroup
	defer keeping.Wait()
	defer stop(nil)
	keeping.Go(func() { stop(n.keepMembers(ctx, term)) })
	checks := time.NewTicker(watchInterval)
	defer checks.Stop()
	for {
		select {
		case entry := <-entries:
			future := n.raft.Apply(entry, n.store.limit)
			go func() {
				if err := future.Error(); err != nil {
					stop(cmp.Or(n.store.problem(), err))
				}
			}()
		case <-checks.C:
			if n.store.hangs() {
				return errStalled
			}
			if n.commitHangs.Load() {
				return cmp.Or(n.store.problem(), n.CommitProblem(), errCannotCommit)
			}
		case <-n.raft.LeaderCh():
			if !n.leads(term.Number) {
				return raft.ErrLeadershipLost
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Stopped is closed when the member cannot go on. [Node.Close] then says why.
func (n *Node) Stopped() <-chan struct{} { return n.running.Done() }

// Close stops the member. The machine must go on answering until it returns.
func (n *Node) Close() error {
	n.fail(errClosed)
	var stopped raft.Future
	if n.raft != nil {
		n.noteHeld()
		stopped = n.raft.Shutdown()
	}
	// Raft waits for calls to frozen peers, unless their connections are cut.
	err := n.transport.Close()
	n.background.Wait()
	if stopped != nil {
		err = errors.Join(err, stopped.Error())
	}
	err = errors.Join(err, n.store.dir.Close())
	cause := context.Cause(n.running)
	_, isOutdated := errors.AsType[*outdatedError](cause)
	switch {
	case errors.Is(cause, errClosed):
		return err
	case isOutdated:
		return cmp.Or(err, n.config.setAside(cause), fmt.Errorf("%w: %w", ErrStartAgain, cause))
	case errors.Is(cause, errAdmitted), errors.Is(cause, errMembersNotStored), datadir.IsLoss(cause):
		return cmp.Or(err, fmt.Errorf("%w: %w", ErrStartAgain, cause))
	default:
		return errors.Join(cause, err)
	}
}

// Status is a voter's view of Raft.
type Status struct {
	// Leader is empty if none is known.
	Leader                     string
	Term, LastIndex, Committed uint64
}

// Status returns this voter's view of Raft.
func (n *Node) Status() Status {
	_, leader := n.raft.LeaderWithID()
	return Status{Leader: string(leader), Term: n.raft.CurrentTerm(), LastIndex: n.raft.LastIndex(), Committed: n.raft.CommitIndex()}
}
