package leader

import (
	"fmt"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const maxDrainTimeout = 365 * 24 * time.Hour

// RemoveNode forgets a node that is lost. One that has drained and stopped need not wait to be declared so.
func (l *Leader) RemoveNode(request *heddlev1.RemoveNodeRequest, reply func(*heddlev1.RemoveNodeResponse, error)) {
	if len(request.GetName()) > maxLabel {
		reply(nil, invalid("a node may have a name of %d bytes at most", maxLabel))
		return
	}
	if record := l.state.Node(request.GetName()); record != nil && record.Draining && !record.IsLost() && l.drainWaitsFor(record) == "" {
		// A node that this leader has yet to hear from may only be on its way from the last.
		if n := l.peers.node(record.Name()); n.link == nil && (n.hungUp || n.silent) {
			op := &statepb.Lose{Node: n.name, Incarnation: record.Ref.GetIncarnation(), Reason: "it was stopped"}
			l.propose(&statepb.Operation{Kind: &statepb.Operation_Lose{Lose: op}}, nil)
		}
	}
	change := &statepb.Operation{Kind: &statepb.Operation_RemoveNode{RemoveNode: &heddlev1.RemoveNodeRequest{Name: request.GetName()}}}
	l.proposeOnce(request.GetChangeId(), change, answer(reply, emptyResponse))
}

func (l *Leader) isPastDrainDeadline(record *state.Node) bool {
	return record.DrainDeadline != 0 && l.now.UnixNano() >= record.DrainDeadline
}

// checkDrain revokes the containers that a draining node does not wait for: those
// of services, and after its deadline all. No application is to blame for that.
func (l *Leader) checkDrain(record *state.Node) {
	n := l.peers.node(record.Name())
	if n.releasing > 0 {
		return
	}
	reason := "was stopped because " + n.name + " is being drained"
	for _, c := range state.InOrder(record.Containers) {
		app := l.peers.applications[c.Application]
		switch {
		case c.Revoked || app == nil || app.replacing:
		case !app.Spec.GetService() && !l.isPastDrainDeadline(record):
		case c.IsMaster():
			l.replace(app, reason, statepb.Blame_BLAME_UNSPECIFIED)
		default:
			n.releasing++
			op := &statepb.Release{Attempt: app.attempt(), Containers: []uint64{c.Id}, Reason: "it " + reason}
			l.propose(&statepb.Operation{Kind: &statepb.Operation_Release{Release: op}}, func(state.Outcome) { n.releasing-- })
		}
	}
}

// drainWaitsFor says what still needs a node, if anything does. An application's
// served files are needed until it has settled.
func (l *Leader) drainWaitsFor(record *state.Node) string {
	unsettled := slices.DeleteFunc(l.state.ApplicationsOn(record),
		func(app *state.Application) bool { return app.IsSettled() || app.Spec.GetServesNoFiles() })
	switch {
	case len(unsettled) > 0 && !l.isPastDrainDeadline(record):
		return fmt.Sprintf("it waits for its containers (%d) and for the applications that may have files on it (%d), the oldest being %s",
			len(record.Containers), len(unsettled), unsettled[0].ID)
	case len(record.Containers) > 0:
		return fmt.Sprintf("it waits for its containers (%d) to end, the oldest being of %s",
			len(record.Containers), state.InOrder(record.Containers)[0].App.ID)
	default:
		return ""
	}
}
