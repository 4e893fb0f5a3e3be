package state

import (
	"testing"

	"google.golang.org/grpc/codes"
)

func TestGangIsTakenWholeOrNotAtAll(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	s.want(codes.ResourceExhausted, `grants {%s %s %s %s}`, live(app), onB(40, 1), onB(40, 1), onB(40, 1))
	s.require(len(app.Containers) == 1, "part of the gang was granted")
}

func TestNodeSettingsOutlastItsLoss(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	s.do(`update_node {name: "b" drain: true capacity {memory_bytes: 50 milli_cpus: 50} labels {names: "ssd"}}`)
	s.want(codes.FailedPrecondition, `grants {%s %s}`, live(app), onB(1, 1))
	s.do(`lose {node: "b" incarnation: 2}`)
	s.do(`expire {lost_before: %d}`, 2*s.now)
	s.join("b", "second", 200)
	b := s.Node("b")
	s.require(b.Draining && len(b.Labels) == 1 && b.Capacity.GetMemoryBytes() == 50, "its settings were lost")
	s.do(`update_node {name: "b" capacity {}}`)
	s.require(b.Draining && b.Capacity.GetMemoryBytes() == 200, "it did not go back to the capacity it last stated")
}
