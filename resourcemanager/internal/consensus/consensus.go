// Package consensus runs hashicorp/raft for a ResourceManager: its log and
// snapshots on disk, and its traffic over mutual TLS. It knows nothing of what
// the entries mean.
package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/internal/identity"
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
	// ElectionTimeout is how long a leader may be silent.
	ElectionTimeout time.Duration
	// SnapshotAfter is how many entries call for a snapshot, and how many are kept behind it.
	SnapshotAfter uint64
	Log           *slog.Logger
}

// A Node is one voter.
type Node struct {
	config    Config
	raft      *raft.Raft
	disk      *disk
	log       *watchedLog
	layer     *streamLayer
	transport *transport
	founding  sync.WaitGroup
}

const (
	// snapshotCheck, for each entry of SnapshotAfter, is how often Raft looks whether one is due.
	snapshotCheck    = time.Millisecond
	leadershipCheck  = 100 * time.Millisecond
	handOverPatience = 2 * time.Second
)

// Start opens or makes the voter's data, restores machine from it, and joins the others.
func Start(config Config, machine Machine) (*Node, error) {
	d, err := openDisk(config.Dir, config.Credentials.Name, raftLogger(config.Log))
	if err != nil {
		return nil, err
	}
	return startOn(d, config, machine)
}

func startOn(d *disk, config Config, machine Machine) (*Node, error) {
	settings := config.raftSettings()
	n := &Node{config: config, disk: d, log: watchLog(d.log, config)}
	own, blank, err := n.prepare()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("prepare the Raft log in %s: %w", config.Dir, err), n.disk.close())
	}
	n.layer = newStreamLayer(config, own, n.disk.setHistory)
	n.transport = newTransport(n.layer, n.log.hangs, settings.Logger)
	if err := n.startRaft(settings, machine, own, blank); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	go n.layer.serve(n.begun)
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
	settings.SnapshotThreshold, settings.TrailingLogs, settings.SnapshotInterval = c.SnapshotAfter, c.SnapshotAfter, time.Duration(c.SnapshotAfter)*snapshotCheck
	// The lease leaves room for standAtOnce.
	settings.HeartbeatTimeout, settings.ElectionTimeout, settings.LeaderLeaseTimeout = c.ElectionTimeout, c.ElectionTimeout, c.ElectionTimeout-time.Millisecond
	return settings
}

func (n *Node) startRaft(settings *raft.Config, machine Machine, own history, blank bool) (err error) {
	adapter := &fsm{machine: machine}
	if n.raft, err = raft.NewRaft(settings, adapter, n.log, n.disk.stable, n.disk.snapshots, n.transport); err != nil {
		return fmt.Errorf("open the Raft state in %s: %w", n.config.Dir, errors.Join(err, adapter.restoreErr))
	}
	n.transport.raft.Store(n.raft)

	// Others with this list and no data would found a second cluster.
	if listed := n.config.founding(); !n.config.Join && own == foundedBy(n.Members()) && own != listed {
		return fmt.Errorf("%s belongs to a cluster of %s, but resourceManagers lists %s: change the members with heddle cluster add and remove, or if that has been done, set join: true",
			n.config.Dir, own.Founders, listed.Founders)
	}
	if blank && !n.config.Join {
		if len(n.config.Addresses) > 1 {
			n.founding.Go(n.foundWithOthers)
		} else if err := n.found(); err != nil {
			return fmt.Errorf("found a cluster in %s: %w", n.config.Dir, err)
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

// AwaitLead waits until this voter leads and its machine has applied every
// earlier entry, and returns the term. It returns false if ctx ends first.
func (n *Node) AwaitLead(ctx context.Context) (term uint64, ok bool) {
	for ctx.Err() == nil {
		term := n.raft.CurrentTerm()
		if n.raft.State() == raft.Leader && !n.log.hangs() && await(ctx, n.raft.Barrier(n.log.limit)) == nil && n.leads(term) {
			return term, true
		}
		select {
		case <-n.raft.LeaderCh():
		case <-time.After(leadershipCheck):
		case <-ctx.Done():
		}
	}
	return 0, false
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
// the disk hangs or ctx ends, and returns which.
// An entry that failed may still be committed.
func (n *Node) Lead(ctx context.Context, term uint64, entries <-chan []byte) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for {
		select {
		case entry := <-entries:
			future := n.raft.Apply(entry, n.log.limit)
			go func() {
				if err := future.Error(); err != nil {
					stop(cmp.Or(n.Stalled(), err))
				}
			}()
		case <-n.log.alarm:
			if err := n.Stalled(); err != nil {
				return err
			}
		case <-n.raft.LeaderCh():
			if !n.leads(term) {
				return raft.ErrLeadershipLost
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// HandOver passes the lead to another voter, if this one has it.
func (n *Node) HandOver() {
	ctx, cancel := context.WithTimeout(context.Background(), handOverPatience)
	defer cancel()
	// Raft's own choice is the first with the longest log, even if that one is down.
	for _, server := range n.raft.GetConfiguration().Configuration().Servers {
		name := string(server.ID)
		if name == n.config.Credentials.Name || server.Suffrage != raft.Voter || !n.Reachable(name) || n.raft.State() != raft.Leader || n.log.hangs() {
			continue
		}
		if err := await(ctx, n.raft.LeadershipTransferToServer(server.ID, server.Address)); err != nil {
			n.config.Log.Warn("could not hand over the lead", "to", name, "error", err)
			continue
		}
		// The successor may need this voter's vote.
		for n.Status().Leader == "" && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		n.config.Log.Info("handed over the lead", "to", name)
		return
	}
}

// Superseded receives why this voter must stop, if its cluster turns out to have
// been recovered without it.
func (n *Node) Superseded() <-chan error { return n.layer.superseded }

// Close stops the voter. The machine must go on answering until it returns.
func (n *Node) Close() error {
	var stopped raft.Future
	if n.raft != nil {
		stopped = n.raft.Shutdown()
	}
	// Raft waits for calls to frozen peers, unless their connections are cut.
	err := n.transport.Close()
	n.founding.Wait()
	if stopped != nil {
		err = errors.Join(err, stopped.Error())
	}
	return errors.Join(err, n.disk.close())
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

// Reachable reports whether a voter has lately answered this one as its leader.
func (n *Node) Reachable(name string) bool {
	return name == n.config.Credentials.Name || time.Since(n.transport.contact(name).answered) < n.config.ElectionTimeout
}
