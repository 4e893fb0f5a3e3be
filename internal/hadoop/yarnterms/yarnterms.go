// Package yarnterms puts Heddle's states and ids in YARN's words. It is apart from package yarn so
// that a job's executable, which holds the REST API, does not link YARN's messages.
package yarnterms

import (
	"fmt"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
)

// Front is the name by which launches ask for the front, and nodes and ResourceManagers offer it.
const Front = "yarn"

// The states that a filter may name, some of which nothing in Heddle is ever in.
var (
	ApplicationStates = []string{"NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"}
	NodeStates        = []string{"NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONING", "DECOMMISSIONED", "LOST", "REBOOTED", "SHUTDOWN"}
)

// Undefined is the final status of an application that has not ended.
const Undefined = "UNDEFINED"

// Ended is the final status of an application that has stopped in good order, but does not say how its work went. Tez's
// clients would take SUCCEEDED for the result of their last DAG. Its decision is a commit, with this word as the record.
const Ended = "ENDED"

// ApplicationState is one of [ApplicationStates]. One of YARN's own applications is ACCEPTED until its framework's
// master has registered, since clients then dial that, and FINISHED once that has unregistered, with whatever status.
func ApplicationState(app *heddlev1.Application) string {
	final, own := FinalStatus(app), app.GetFront() == Front
	switch {
	case final == "SUCCEEDED" || final != Undefined && unregistered(app):
		return "FINISHED"
	case final != Undefined:
		return final
	case unregistered(app):
		return "RUNNING"
	case app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_RUNNING && (!own || app.GetSummary().GetEndpoint() != nil):
		return "RUNNING"
	default:
		return "ACCEPTED"
	}
}

func unregistered(app *heddlev1.Application) bool {
	return app.GetFront() == Front && app.GetDecision().GetRecord() != ""
}

// FinalStatus is how an application ended, or [Undefined].
func FinalStatus(app *heddlev1.Application) string {
	state := app.GetState()
	if unregistered(app) && (app.GetEnded() == nil || app.GetCleaningUp()) {
		switch {
		case app.GetFramework() == "MAPREDUCE":
			return Undefined // Its clients would turn to the history, which is whole only when the master has ended.
		case app.GetDecision().GetVerdict() == heddlev1.Verdict_VERDICT_COMMIT:
			state = heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED
		}
	}
	switch state {
	case heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED:
		if unregistered(app) && app.GetDecision().GetRecord() == Ended {
			return Ended
		}
		return "SUCCEEDED"
	case heddlev1.ApplicationState_APPLICATION_STATE_FAILED:
		return "FAILED"
	case heddlev1.ApplicationState_APPLICATION_STATE_KILLED:
		return "KILLED"
	default:
		return Undefined
	}
}

// ApplicationType is the one that a client of YARN's gave, or else the framework in capitals.
func ApplicationType(app *heddlev1.Application) string {
	if app.GetFront() == Front {
		return app.GetFramework()
	}
	return strings.ToUpper(app.GetFramework())
}

// NodeState is one of [NodeStates].
func NodeState(node *heddlev1.Node) string {
	switch node.GetState() {
	case heddlev1.NodeState_NODE_STATE_RUNNING:
		return "RUNNING"
	case heddlev1.NodeState_NODE_STATE_UNHEALTHY:
		return "UNHEALTHY"
	case heddlev1.NodeState_NODE_STATE_DRAINING:
		return "DECOMMISSIONING"
	case heddlev1.NodeState_NODE_STATE_DRAINED:
		return "DECOMMISSIONED"
	case heddlev1.NodeState_NODE_STATE_LOST:
		return "LOST"
	default:
		return "NEW"
	}
}

// AttemptID names one of an application's attempts.
func AttemptID(application string, attempt uint32) string {
	return fmt.Sprintf("appattempt%s_%06d", strings.TrimPrefix(application, "application"), attempt)
}

// ContainerID spells a container's id as Java does, which takes the bits above the 40th for an epoch.
func ContainerID(application string, attempt uint32, container uint64) string {
	const numberBits = 40
	epoch := ""
	if high := container >> numberBits; high > 0 {
		epoch = fmt.Sprintf("_e%02d", high)
	}
	return fmt.Sprintf("container%s%s_%02d_%06d", epoch, strings.TrimPrefix(application, "application"), attempt, container&(1<<numberBits-1))
}
