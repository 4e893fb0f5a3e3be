package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/internal/base/retry"
)

const (
	watchInterval  = 100 * time.Millisecond
	surveyInterval = time.Second
	// lagLimit is how long a member has to store an entry that is committed.
	lagLimit = 2 * time.Second
)

var errCannotCommit = errors.New("it leads, but cannot commit")

// A lagMeter says which entry a member should hold by now. The first that it is
// told of is due at once, so that a member that has just started is not taken for
// one that has caught up.
type lagMeter struct {
	mu        sync.Mutex
	due, next uint64
	nextSince time.Time
}

func (l *lagMeter) expect(committed uint64, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.due == 0 || now.Sub(l.nextSince) >= lagLimit {
		l.due, l.next, l.nextSince = cmp.Or(l.next, committed), committed, now
	}
}

func (l *lagMeter) check(position uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if position < l.due {
		return fmt.Errorf("its log lags: it ends at entry %d, and the cluster has committed %d", position, l.next)
	}
	return nil
}

// watch counts ticks, not time, so that a suspended machine does not look like a commit that hangs.
func (n *Node) watch() {
	var committed uint64
	var uncommitted, unableToVote time.Duration
	for sleep(n.running, watchInterval) {
		n.noteHeld()
		uncommitted += watchInterval
		if now := n.raft.CommitIndex(); now != committed || now >= n.raft.LastIndex() || n.raft.State() != raft.Leader {
			committed, uncommitted = now, 0
		}
		n.commitHangs.Store(uncommitted > n.store.limit)

		// The library leaves a candidate that knows a leader when a heartbeat arrives while the lead is handed
		// over. That one then refuses its vote to all others for good, so one with a longer log is never elected.
		if n.store.writing.Load() == 0 { // One that waits for its disk may yet win.
			unableToVote += watchInterval
		}
		if leader, _ := n.raft.LeaderWithID(); leader == "" || n.raft.State() != raft.Candidate {
			unableToVote = 0
		}
		if unableToVote > 2*n.config.ElectionTimeout+watchInterval {
			n.fail(fmt.Errorf("%w: a handover of the lead has left it unable to vote", ErrStartAgain))
		}
	}
}

// survey has a leader and its followers tell each other how they are.
func (n *Node) survey() {
	for sleep(n.running, surveyInterval) {
		if n.raft.State() == raft.Leader {
			n.lag.expect(n.raft.CommitIndex(), time.Now())
			ctx, cancel := context.WithTimeout(n.running, surveyInterval)
			_, _ = n.meetAll(ctx, n.Members()) // Raft's own calls show who is silent.
			cancel()
		}
	}
}

func (n *Node) probeDisk() {
	for sleep(n.running, surveyInterval) {
		n.store.probe()
	}
}

// Problem says why this member cannot do its part, or nil. That no leader is known is not its problem.
func (n *Node) Problem() error {
	if err := cmp.Or(context.Cause(n.running), n.store.problem()); err != nil {
		return err
	}
	self, isMember := n.Member(n.config.Credentials.Name)
	switch {
	case n.isWaiting():
		return errWaiting
	case !n.mayVote() || self.Joining:
		return errNoVote
	case !isMember:
		return errors.New("this ResourceManager has been removed from the cluster")
	case n.raft.State() == raft.Leader:
		return n.CommitProblem()
	default:
		return n.lag.check(n.store.dir.Position())
	}
}

// CommitProblem says why a leader cannot commit, or nil.
func (n *Node) CommitProblem() error {
	var voters, unable, badDisks int
	var reasons []string
	for _, m := range n.Members() {
		if m.Joining {
			continue
		}
		voters++
		heard, reachable := n.layer.lastGreeting(m.Name), n.Reachable(m.Name)
		if !reachable || heard.DiskProblem != "" {
			unable++
			reasons = append(reasons, fmt.Sprintf("; %s: %v", m.Name, cmp.Or(n.ProblemOf(m.Name), errors.New("it does not answer"))))
		}
		if reachable && heard.DiskProblem != "" {
			badDisks++
		}
	}
	// Raft deposes a leader that hears from too few, but not one whose followers answer and store nothing.
	if n.commitHangs.Load() || badDisks > 0 && 2*unable >= voters {
		return fmt.Errorf("%w%s", errCannotCommit, strings.Join(reasons, ""))
	}
	return nil
}

// ProblemOf is what a leader knows against a member, beyond whether it is reachable.
func (n *Node) ProblemOf(name string) error {
	switch heard := n.layer.lastGreeting(name); {
	case name == n.config.Credentials.Name:
		return n.store.problem()
	case heard.isWaiting():
		return errors.New("it has no data, and waits to be admitted")
	case !n.Reachable(name):
		return nil
	case heard.DiskProblem != "":
		return errors.New(heard.DiskProblem)
	default:
		return n.lag.check(n.transport.matchedIn(n.raft.CurrentTerm())[name])
	}
}

// Reachable reports whether a member has lately answered this one as its leader.
func (n *Node) Reachable(name string) bool {
	return name == n.config.Credentials.Name || time.Since(n.transport.contact(name).answered) < n.config.ElectionTimeout
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, d time.Duration) bool {
	return retry.Sleep(ctx, d) == nil && ctx.Err() == nil
}
