package leader

import (
	"cmp"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager/internal/scheduler"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// Tick is the longest that an owner may leave between calls to [Leader.Advance].
const Tick = 100 * time.Millisecond

// ErrNotLeader is the answer of a ResourceManager that does not lead. A call
// that gets it may still take effect.
var ErrNotLeader = status.Error(codes.Unavailable, "not the leader")

// Config is a leader's settings, as the ResourceManager's Config describes them.
type Config struct {
	NodeTimeout, MasterTimeout, LocalityWait time.Duration
	MaxAttempts                              uint32
	MaxApplications, KeepEnded               int
	KeepEndedFor                             time.Duration
	// MaxApplicationsPerUser is zero for no limit.
	MaxApplicationsPerUser int

	// KeepsHistory means that the owner writes what [Leader.Unarchived] gives to the history.
	KeepsHistory bool

	// Alone means that there is no other voter, so no other leader can exist.
	Alone bool
	// FirstFormat is the format in which to found a cluster, if not this release's.
	FirstFormat uint32
	TokenKey    func(node string) identity.TokenKey
	Log         *slog.Logger
	// Observe, if set, sees each committed event.
	Observe func(state.Event)
}

// A Stream is the leader's end of a connection. Neither method may block or call
// the leader back.
type Stream[Message any] interface {
	Send(*Message)
	// Close follows what was sent. It is called at most once.
	Close(error)
}

// A Leader lasts for one term at most.
type Leader struct {
	config    Config
	state     *state.State
	scheduler *scheduler.Scheduler
	pipeline  pipeline
	resigned  bool

	liveness *liveness
	peers    *peers
	planner  *planner
	throttle throttle

	since, now time.Time
	// These are by the liveness's uptime.
	lastCheck, lastRebalance, lastReview, lastUpkeep, nodesChanged time.Duration
	// mustCheckFit is set when the nodes have changed since waiting applications were held against them.
	mustCheckFit bool

	watches      map[uint64][]*Watch
	unsentStatus worklist[uint64]
}

// New takes the lead. Everything committed in earlier terms must have been applied to s.
func New(s *state.State, term uint64, config Config, now time.Time) *Leader {
	l := &Leader{
		config: config, state: s, scheduler: scheduler.New(config.LocalityWait, s.Queues()), since: now, now: now,
		pipeline: pipeline{term: term, format: cmp.Or(s.Format(), config.FirstFormat, state.Format)},
		watches:  map[uint64][]*Watch{}, mustCheckFit: true, liveness: &liveness{config: config},
	}
	l.peers = &peers{liveness: l.liveness, log: config.Log, nodes: map[string]*node{}, applications: map[uint64]*application{}}
	l.planner = &planner{state: s, scheduler: l.scheduler, liveness: l.liveness, peers: l.peers, propose: l.propose}
	if s.ClusterID() == 0 {
		l.pipeline.founding = true
		l.propose(&statepb.Operation{Kind: &statepb.Operation_Found{Found: &statepb.Found{ClusterId: now.UnixMilli()}}}, nil)
	}
	for record := range s.Nodes("") {
		l.peers.staleNodes.add(l.peers.node(record.Name()).name)
	}
	for record := range s.Applications(0) {
		if !record.IsSettled() {
			l.peers.addApplication(record)
		}
	}
	l.liveness.followSize(len(l.peers.nodes))
	return l
}

// Term is the Raft term that it leads.
func (l *Leader) Term() uint64 { return l.pipeline.term }

// State is what has been committed, as far as this leader knows.
func (l *Leader) State() *state.State { return l.state }

// Since is when it took the lead.
func (l *Leader) Since() time.Time { return l.since }

// Advance tells the time, and does what has come due.
func (l *Leader) Advance(now time.Time) {
	const stall = 5 * Tick
	l.liveness.uptime += min(max(now.Sub(l.now), 0), stall)
	l.now = now
	if l.liveness.uptime-l.lastCheck >= l.Pace().Of(2*Tick) {
		l.lastCheck = l.liveness.uptime
		l.checkLiveness()
	}
	if l.liveness.uptime-l.lastUpkeep >= time.Second {
		l.lastUpkeep = l.liveness.uptime
		l.doUpkeep()
	}
}

// Flush schedules, sends all that is due, and returns the commands to propose.
// No more than [MaxInFlight] are ever waiting to be applied.
func (l *Leader) Flush() []*statepb.Command {
	if l.resigned {
		return nil
	}
	l.planner.refreshScheduler()
	if l.throttle.maySchedule(l.liveness.uptime) {
		l.schedule()
	}
	if l.throttle.startRound(l.liveness.uptime) {
		// Nodes go first, so that a token seldom reaches one before its container does.
		l.peers.unsentNodes.drain(l.peers.flushNode)
		l.peers.unsentMasters.drain(l.flushMaster)
	}
	l.unsentStatus.drain(l.sendStatus)
	return l.pipeline.seal(l.now)
}

func (l *Leader) schedule() {
	// A backlog that others keep up must not stop grants and preemption. The review is due each second.
	overdue := l.liveness.uptime-l.lastReview >= time.Second+longestRound
	if l.pipeline.hasRoom() && (overdue || !l.pipeline.isBehind()) {
		limit := l.throttle.placementLimit()
		placements := l.scheduler.Schedule(l.liveness.uptime, limit)
		l.throttle.scheduled = len(placements) < limit
		l.planner.proposeGrants(placements, l.throttle.length > 0)
		if l.liveness.uptime-l.lastReview >= time.Second {
			l.lastReview = l.liveness.uptime
			l.review()
		}
	}
	if l.liveness.uptime-l.lastRebalance >= 2*Tick {
		l.lastRebalance = l.liveness.uptime
		l.planner.rebalance()
		l.peers.deferredNodes.drain(l.peers.unsentNodes.add)
		for _, watches := range state.InOrder(l.watches) {
			l.unsentStatus.add(watches[0].number) // What it waits for may have changed.
		}
	}
}

// Apply applies a command that Raft committed in term. If it is not the next of
// this leader's, then another has taken over or one was dropped, and it resigns.
func (l *Leader) Apply(term uint64, command *statepb.Command) {
	if l.resigned || !l.pipeline.isNext(term, command) {
		l.Resign()
		l.state.Apply(term, command, nil)
		return
	}
	done, format := l.pipeline.pop(), l.state.Format()
	l.state.Apply(term, command, func(i int, outcome state.Outcome) {
		for _, event := range outcome.Events {
			l.react(event)
		}
		if then := done.then[i]; then != nil {
			then(outcome)
		}
	})
	if l.state.Format() != format {
		l.formatChanged()
	}
	for _, read := range done.reads {
		read(nil)
	}
}

// Resign ends every stream and call with [ErrNotLeader]. After it only Apply,
// Flush, Resign and Resigned may be called.
func (l *Leader) Resign() {
	if l.resigned {
		return
	}
	l.resigned = true
	for _, n := range state.InOrder(l.peers.nodes) {
		l.peers.closeNode(n.link, ErrNotLeader)
	}
	for _, app := range state.InOrder(l.peers.applications) {
		l.peers.closeMaster(app.link, ErrNotLeader)
	}
	for _, watches := range state.InOrder(l.watches) {
		for _, watch := range watches {
			watch.stream.Close(ErrNotLeader)
		}
	}
	l.pipeline.fail(ErrNotLeader)
}

// Resigned reports whether the leader is finished.
func (l *Leader) Resigned() bool { return l.resigned }

// A worklist is a set that keeps the order of arrival.
type worklist[K comparable] struct {
	keys []K
	has  map[K]bool
}

func (w *worklist[K]) add(key K) {
	if w.has == nil {
		w.has = map[K]bool{}
	}
	if !w.has[key] {
		w.has[key] = true
		w.keys = append(w.keys, key)
	}
}

func (w *worklist[K]) drain(handle func(K)) {
	keys := w.keys
	w.keys = nil
	for _, key := range keys {
		delete(w.has, key)
		handle(key)
	}
}
