package leader

import (
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// These messages are made for every container. Each is allocated in one piece, since a busy
// leader's time goes into waiting for memory, once for each piece whenever a message is read.

func grantsOperation(attempt *statepb.Attempt, count int) *statepb.Operation {
	m := new(struct {
		operation statepb.Operation
		kind      statepb.Operation_Grants
		grants    statepb.Grants
		list      [1]*statepb.Grant
		first     statepb.Grant
	})
	m.operation.Kind, m.kind.Grants, m.list[0] = &m.kind, &m.grants, &m.first
	m.grants.Attempt, m.grants.Grants = attempt, m.list[:]
	for range count - 1 {
		m.grants.Grants = append(m.grants.Grants, new(statepb.Grant))
	}
	return &m.operation
}

func exitOperation(node string, exit *heddlev1.Exit) *statepb.Operation {
	m := new(struct {
		operation statepb.Operation
		kind      statepb.Operation_Exit
		exit      statepb.Exit
	})
	m.operation.Kind, m.kind.Exit, m.exit.Node, m.exit.Exit = &m.kind, &m.exit, node, exit
	return &m.operation
}

func grantedEvent(container *heddlev1.Container, token []byte) *heddlev1.MasterEvent {
	m := new(struct {
		event heddlev1.MasterEvent
		kind  heddlev1.MasterEvent_Granted
		grant heddlev1.Grant
	})
	m.event.Event, m.kind.Granted, m.grant.Container, m.grant.Token = &m.kind, &m.grant, container, token
	return &m.event
}

func endedEvent(exit *heddlev1.Exit) *heddlev1.MasterEvent {
	m := new(struct {
		event heddlev1.MasterEvent
		kind  heddlev1.MasterEvent_Ended
	})
	m.event.Event, m.kind.Ended = &m.kind, exit
	return &m.event
}
