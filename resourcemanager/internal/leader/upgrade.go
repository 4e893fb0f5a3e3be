package leader

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// Format is the format of this leader's commands.
func (l *Leader) Format() uint32 { return l.pipeline.format }

// Upgrade moves the cluster on to a format, which every member must read. There
// is no way back.
func (l *Leader) Upgrade(format uint32, reply func(uint32, error)) {
	l.pipeline.format = max(l.pipeline.format, format)
	b := l.pipeline.open()
	b.reads = append(b.reads, func(err error) { reply(l.state.Format(), err) })
}

// capacityOf leaves out a node's GPUs for as long as some member might not count them.
func (pl *planner) capacityOf(record *state.Node) resource.Amount {
	if pl.state.Format() < state.GPUFormat {
		return record.Offered().WithGPUs(0)
	}
	return record.Offered()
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
	if needed := state.FormatOf(operation); needed > l.pipeline.format {
		return status.Errorf(codes.FailedPrecondition,
			"this needs format %d, and the cluster writes %d: upgrade every ResourceManager, and then run heddle cluster upgrade",
			needed, l.pipeline.format)
	}
	return nil
}
