package leader

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const (
	// MaxInFlight is how many commands may be committing at once. What is planned
	// meanwhile gathers into the next, so entries grow with the load.
	MaxInFlight = 3
	// fullCommand leaves room for one more operation within Raft's advice of 512 KiB.
	fullCommand = 256 << 10
)

// A pipeline gathers operations into commands and remembers who waits for each.
type pipeline struct {
	term, sequence     uint64
	format             uint32
	gathered, inFlight []*batch
	// founding keeps the first command alone in flight. Raft may drop it and commit
	// the next, which would then run in a cluster that has no id.
	founding bool
}

type batch struct {
	command *statepb.Command
	size    int
	then    []func(state.Outcome) // One for each operation.
	reads   []func(error)
}

// propose plans an operation. If then is not nil it is called exactly once: with
// the outcome, or with [ErrNotLeader].
func (l *Leader) propose(operation *statepb.Operation, then func(state.Outcome)) {
	if err := l.checkFormat(operation); err != nil {
		if then != nil {
			l.Confirm(func(lost error) { then(state.Outcome{Err: cmp.Or(lost, err)}) })
		}
		return
	}
	b := l.pipeline.open()
	b.command.Operations = append(b.command.Operations, operation)
	b.then = append(b.then, then)
	b.size += proto.Size(operation)
}

// Confirm calls read once the state is known to hold everything that any leader
// had acknowledged when Confirm was called, or else with [ErrNotLeader].
//
// The proof is a committed entry, shared by all who wait. Raft's cheaper check of
// leadership may count a heartbeat that was answered before a pause.
func (l *Leader) Confirm(read func(error)) {
	if l.config.Alone && l.state.ClusterID() != 0 {
		read(nil)
		return
	}
	b := l.pipeline.open()
	b.reads = append(b.reads, read)
}

func (p *pipeline) open() *batch {
	if last := len(p.gathered) - 1; last >= 0 && p.gathered[last].size < fullCommand {
		return p.gathered[last]
	}
	p.sequence++
	b := &batch{command: &statepb.Command{Term: p.term, Sequence: p.sequence}}
	p.gathered = append(p.gathered, b)
	return b
}

func (p *pipeline) hasRoom() bool {
	return len(p.inFlight) == 0 || !p.founding && len(p.inFlight) < MaxInFlight
}

// isBehind means that more grants would only keep other operations waiting for longer.
func (p *pipeline) isBehind() bool { return len(p.gathered) > MaxInFlight }

func (p *pipeline) seal(now time.Time) (commands []*statepb.Command) {
	for len(p.gathered) > 0 && p.hasRoom() {
		b := p.gathered[0]
		p.gathered, p.inFlight = p.gathered[1:], append(p.inFlight, b)
		b.command.Format, b.command.Time = p.format, now.UnixNano()
		commands = append(commands, b.command)
	}
	return commands
}

func (p *pipeline) isNext(term uint64, command *statepb.Command) bool {
	return term == p.term && command.GetTerm() == p.term &&
		len(p.inFlight) > 0 && p.inFlight[0].command.GetSequence() == command.GetSequence()
}

func (p *pipeline) pop() *batch {
	b := p.inFlight[0]
	p.inFlight, p.founding = slices.Delete(p.inFlight, 0, 1), false
	return b
}

func (p *pipeline) fail(err error) {
	for _, b := range slices.Concat(p.inFlight, p.gathered) {
		for _, then := range b.then {
			if then != nil {
				then(state.Outcome{Err: err})
			}
		}
		for _, read := range b.reads {
			read(err)
		}
	}
	p.inFlight, p.gathered = nil, nil
}

// Format is the format of this leader's commands.
func (l *Leader) Format() uint32 { return l.pipeline.format }

// Upgrade moves the cluster on to a format, which every member must read. There
// is no way back.
func (l *Leader) Upgrade(format uint32, reply func(uint32, error)) {
	l.pipeline.format = max(l.pipeline.format, format)
	b := l.pipeline.open()
	b.reads = append(b.reads, func(err error) { reply(l.state.Format(), err) })
}

// formatChanged has the nodes described anew, since their capacity depends on the format.
// Those whose fronts the old format left out must state them again.
func (l *Leader) formatChanged() {
	for record := range l.state.Nodes("") {
		l.peers.staleNodes.add(record.Name())
		if n := l.peers.node(record.Name()); n.isWelcomed() && n.link.hasFronts && len(record.Ref.GetFronts()) == 0 {
			l.peers.closeNode(n.link, status.Error(codes.Unavailable, "the cluster has been upgraded"))
		}
	}
}

// checkFormat refuses an operation that some member might not know.
func (l *Leader) checkFormat(operation *statepb.Operation) error {
	if l.pipeline.format >= state.Format {
		return nil
	}
	if needed := state.FormatOf(operation); needed > l.pipeline.format {
		return status.Errorf(codes.FailedPrecondition,
			"this needs format %d, and the cluster writes %d: upgrade every ResourceManager, and then run heddle cluster upgrade",
			needed, l.pipeline.format)
	}
	return nil
}
