package ledger_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/ledger"
)

func node(name string, incarnation uint64, address string) *heddlev1.NodeRef {
	return &heddlev1.NodeRef{Name: name, Incarnation: incarnation, Address: address}
}

func grant(id uint64, on *heddlev1.NodeRef) *heddlev1.Grant {
	return &heddlev1.Grant{Container: &heddlev1.Container{Id: id, Node: on}}
}

func receive(t *testing.T, l *ledger.Ledger, orders *heddlev1.MasterOrders) []*heddlev1.Container {
	t.Helper()
	vanished, err := l.Receive(orders)
	if err != nil {
		t.Fatal(err)
	}
	return vanished
}

func welcome(term uint64, nodes []*heddlev1.NodeRef, grants ...*heddlev1.Grant) *heddlev1.MasterOrders {
	return &heddlev1.MasterOrders{Welcome: &heddlev1.MasterWelcome{Term: term, Nodes: nodes, Grants: grants}}
}

func events(all ...*heddlev1.MasterEvent) *heddlev1.MasterOrders {
	return &heddlev1.MasterOrders{Events: all}
}

func granted(g *heddlev1.Grant) *heddlev1.MasterEvent {
	return &heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Granted{Granted: g}}
}

func ended(id uint64) *heddlev1.MasterEvent {
	return &heddlev1.MasterEvent{
		Event: &heddlev1.MasterEvent_Ended{Ended: &heddlev1.Exit{ContainerId: id, Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED}},
	}
}

func expect(t *testing.T, l *ledger.Ledger, want ...string) {
	t.Helper()
	var got []string
	for _, event := range l.Take() {
		switch e := event.GetEvent().(type) {
		case *heddlev1.MasterEvent_Granted:
			got = append(got, fmt.Sprint("granted ", e.Granted.GetContainer().GetId()))
		case *heddlev1.MasterEvent_Ended:
			got = append(got, fmt.Sprint(e.Ended.GetCause(), " ", e.Ended.GetContainerId()))
		case *heddlev1.MasterEvent_NodeLost:
			got = append(got, "lost "+e.NodeLost.GetName())
		case *heddlev1.MasterEvent_NodeMoved:
			got = append(got, "moved to "+e.NodeMoved.GetAddress())
		case *heddlev1.MasterEvent_Allowance:
			got = append(got, fmt.Sprint("limited ", e.Allowance.GetLimit() != nil))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("events are %q, want %q", got, want)
	}
}

func TestEachGrantAndExitComesOnce(t *testing.T) {
	a := node("a", 1, "a:1")
	l := ledger.New()
	receive(t, l, welcome(1, nil))
	receive(t, l, events(granted(grant(1, a)), granted(grant(2, a)), ended(1)))
	receive(t, l, welcome(2, []*heddlev1.NodeRef{a}, grant(2, a), grant(3, a)))
	receive(t, l, events(ended(1), granted(grant(3, a))))
	expect(t, l, "granted 1", "granted 2", "EXIT_CAUSE_EXITED 1", "granted 3")
}

func TestWelcomeStandsInForLostEvents(t *testing.T) {
	stays, reborn := node("stays", 1, "old:1"), node("reborn", 1, "reborn:1")
	l := ledger.New()
	receive(t, l, welcome(1, []*heddlev1.NodeRef{stays, reborn}, grant(1, stays), grant(2, stays), grant(3, reborn)))
	receive(t, l, events(
		&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Allowance{Allowance: &heddlev1.Allowance{Limit: &heddlev1.Resources{}}}}))
	l.Take()
	l.Release(2)

	after := welcome(2, []*heddlev1.NodeRef{node("stays", 1, "new:1"), node("reborn", 2, "reborn:1")})
	if vanished := receive(t, l, after); len(vanished) != 1 || vanished[0].GetId() != 1 {
		t.Errorf("vanished: %v, want container 1", vanished)
	}
	expect(t, l, "lost reborn", "moved to new:1", "EXIT_CAUSE_REVOKED 2", "EXIT_CAUSE_LOST 3", "limited false")

	if vanished := receive(t, l, after); len(vanished) != 0 {
		t.Errorf("vanished a second time: %v", vanished)
	}
	l.Resolve(1, nil)
	expect(t, l, "EXIT_CAUSE_LOST 1")
}

func TestExitsThatAStreamLostStillTellTheirCause(t *testing.T) {
	stays, lost := node("stays", 1, "stays:1"), node("lost", 1, "lost:1")
	l := ledger.New()
	receive(t, l, welcome(1, []*heddlev1.NodeRef{stays, lost}, grant(1, stays), grant(2, stays), grant(3, lost)))
	l.Release(1)
	receive(t, l, welcome(2, []*heddlev1.NodeRef{stays}))
	l.Resolve(2, &heddlev1.Exit{ContainerId: 2, Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED})
	var got []string
	for _, event := range l.Take() {
		if exit := event.GetEnded(); exit != nil {
			got = append(got, fmt.Sprint(exit.GetContainerId(), exit.GetPreempted(), exit.GetNodeLost()))
		}
	}
	if want := []string{"1 false false", "3 false true", "2 true false"}; !slices.Equal(got, want) {
		t.Errorf("whether each was preempted, and its node lost: %q, want %q", got, want)
	}
}

func TestDemandCountsFromTheLastTakeAndIsResent(t *testing.T) {
	a := node("a", 1, "a:1")
	l := ledger.New()
	receive(t, l, welcome(1, nil, grant(4, a)))
	l.Take()
	receive(t, l, events(granted(grant(5, a))))
	l.Request([]*heddlev1.ContainerRequest{{Id: 1, Count: 2}}, nil)
	l.Release(4)

	for term := uint64(2); term <= 3; term++ {
		demand := l.Update().GetDemand()
		if demand.GetLastSeenContainer() != 4 || len(demand.GetRequests()) != 1 || !slices.Equal(demand.GetRelease(), []uint64{4}) {
			t.Errorf("before term %d the demand is %v", term, demand)
		}
		if again := l.Update(); again.GetDemand() != nil {
			t.Errorf("a heartbeat carries %v", again)
		}
		receive(t, l, welcome(term, []*heddlev1.NodeRef{a}, grant(4, a), grant(5, a)))
	}
}

func TestDeposedLeaderIsRefused(t *testing.T) {
	l := ledger.New()
	receive(t, l, welcome(5, nil))
	if _, err := l.Receive(welcome(4, nil, grant(1, node("a", 1, "a:1")))); !errors.Is(err, ledger.ErrStaleWelcome) {
		t.Errorf("got %v", err)
	}
	expect(t, l)
}
