package state

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/base/tally"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/metering"
)

// Audit checks the state's invariants, and its indexes and totals against its records.
func (s *State) Audit() error {
	a := &auditor{State: s}
	onNodes, ofApplications, claims, keys, settled := 0, 0, 0, 0, 0
	keysByUser, unsettledByUser := map[string]int{}, map[string]int{}
	for node := range s.Nodes("") {
		a.node(node)
		onNodes += len(node.Containers)
	}
	for app := range s.Applications(0) {
		a.holdings(app)
		a.lifecycle(app)
		ofApplications += len(app.Containers)
		claims += len(app.Claims)
		if app.holdsSubmitKey() {
			keys++
			tally.Add(keysByUser, app.User, 1)
		}
		if app.IsSettled() {
			settled++
		} else {
			tally.Add(unsettledByUser, app.User, 1)
		}
	}
	for app := range ascending(s.keyHolders) {
		a.holdings(app)
		a.lifecycle(app)
		a.require(app.IsSettled() && app.holdsSubmitKey(), app.ID, "is kept for a submit key that it does not hold")
		keys++
		tally.Add(keysByUser, app.User, 1)
	}
	a.require(maps.Equal(keysByUser, s.keysByUser) && maps.Equal(unsettledByUser, s.unsettledByUser),
		"the cluster", "miscounts what a user has")
	a.require(onNodes == s.containerCount && ofApplications == s.containerCount,
		"the cluster", "has containers that a node or application lacks")
	a.require(a.unlisted == 0, "the cluster", "has a node that lists an application which does not list it")
	a.require(claims == len(s.claims), "the cluster", "has claims that no application holds")
	a.require(keys == len(s.submitKeys), "the cluster", "has submit keys that no application holds")
	a.require(settled == s.settled.Len(), "the cluster", "miscounts its settled applications")
	a.require(len(s.nodes) == s.nodesByName.Len() && len(s.applications) == s.applicationOrder.Len()+s.keyHolders.Len() &&
		len(s.requests) == s.requestsByExpiry.Len(),
		"the cluster", "has indexes of different sizes")
	a.meters()
	a.reserved()
	a.require(s.CheckStranded(s.Queues()) == nil, "the cluster", "has an application in no queue")
	return errors.Join(a.problems...)
}

type auditor struct {
	*State
	problems []error
	// unlisted counts the applications that nodes list, less the nodes that applications list.
	unlisted int
}

func (a *auditor) require(holds bool, subject, otherwise string) {
	if !holds {
		a.problems = append(a.problems, fmt.Errorf("%s %s", subject, otherwise))
	}
}

func (a *auditor) node(node *Node) {
	var used, byMasters resource.Amount
	known := true
	for id, c := range node.Containers {
		known = known && c.App.Containers[id] == c && c.On == node && node.isUsedBy(c.App)
		used = used.Plus(c.Size())
		if c.IsMaster() && !c.Revoked {
			byMasters = byMasters.Plus(c.Size())
		}
	}
	a.unlisted += len(node.applications)
	name := node.Name()
	a.require(known, name, "has a container that is not its own")
	a.require(used == node.Used && byMasters == node.ByMasters, name, "has totals that differ from its containers")
	a.require(used.Fits(node.Offered()) || node.Shrunk, name, "is filled past its capacity")
	a.require(!node.IsLost() || len(node.Containers)+len(node.applications) == 0, name, "is lost but still in use")
	a.require(node.Ref.Incarnation <= a.cluster.LastIncarnation, name, "has an incarnation from the future")
}

func (a *auditor) holdings(app *Application) {
	var held resource.Amount
	known, fenced := true, true
	for id, c := range app.Containers {
		known = known && c.On.Containers[id] == c && c.App == app && id <= a.cluster.LastContainer
		kept := !c.IsMaster() && c.Attempt <= app.Attempt && a.Keeps(app, c.Attempt)
		fenced = fenced && (c.Revoked || kept || app.IsLive(c.Attempt) && c.IsMaster() == (id == app.Master))
		held = held.Plus(c.Size())
	}
	a.require(known, app.ID, "has a container that is not its own")
	a.require(fenced, app.ID, "has a container that outlives its attempt")
	a.require(held == app.Held, app.ID, "has a total that differs from its containers")
	master := app.Containers[app.Master]
	a.require(app.Master == 0 || master != nil && !master.Revoked, app.ID, "has a live attempt with no container")
	for _, name := range app.Claims {
		a.require(a.claims[name] == app, app.ID, "shares a claim")
	}
	for _, node := range app.UsedNodes {
		a.require(a.nodes[node.Name()] == node && node.isUsedBy(app), app.ID, "lists a node that does not list it")
	}
	a.unlisted -= len(app.UsedNodes)
	a.require(!app.holdsSubmitKey() || a.submitKeys[app.submitKey()] == app, app.ID, "shares its submit key")
}

func (a *auditor) reserved() {
	count, unused := 0, true
	for _, own := range a.reservedBy {
		count += len(own)
		for _, r := range own {
			unused = unused && a.applications[r.Application] == nil && r.Application <= a.cluster.LastApplication
		}
		a.require(slices.IsSortedFunc(own, compareReservations), "the cluster", "has reservations out of order")
	}
	a.require(unused && count == a.reservations.Len(), "the cluster", "has reserved an id that is or will be in use")
}

func (a *auditor) meters() {
	if a.cluster.MeteredSince == 0 {
		return
	}
	var unmetered resource.Amount
	for app := range a.Applications(0) {
		a.require(resource.Of(app.Meter.GetHeld()) == app.Held, app.ID, "is metered for what it does not hold")
		unmetered = unmetered.Plus(app.Held)
	}
	for _, account := range a.accounts {
		unmetered = unmetered.Minus(resource.Of(metering.Latest(account.Readings).GetHeld()))
	}
	a.require(unmetered.IsZero(), "the cluster", "has accounts that differ from its containers")
}

func (a *auditor) lifecycle(app *Application) {
	ended := app.State == succeeded || app.State == failed || app.State == killed
	aborted := app.Decision != nil && !app.IsCommitted()
	a.require(app.Number <= a.cluster.LastApplication, app.ID, "has a number from the future")
	a.require(ended == (app.Ended != 0), app.ID, "has a state that disagrees with its end time")
	a.require(!ended || app.Decision != nil, app.ID, "ended undecided")
	a.require(!aborted || ended, app.ID, "runs on after an abort")
	a.require(app.State != succeeded || app.IsCommitted(), app.ID, "succeeded without a commit")
	a.require(app.State != killed || aborted, app.ID, "was killed after a commit")
	a.require(!app.IsSettled() || ended && app.Master == 0 && len(app.Claims) == 0, app.ID, "settled while still at work")
	a.require(!app.IsCleaningUp() || aborted && (app.Master != 0 || len(app.Claims) > 0), app.ID, "cleans up for no reason")
}
