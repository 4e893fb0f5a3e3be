package containers

import (
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/wake"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/nodemanager/internal/shim"
	"github.com/heddle/heddle/nodemanager/internal/state"
)

// Node is who the node is to its cluster now.
func (m *Manager) Node() state.Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.node
}

// News receives a value when TakeExits has something to return.
func (m *Manager) News() <-chan struct{} { return m.news }

// TakeExits returns exits to send to the leader, as many as fit one message.
func (m *Manager) TakeExits() []*heddlev1.Exit {
	const maxExits = 512
	m.mu.Lock()
	defer m.mu.Unlock()
	exits := slices.Clone(m.unsent[:min(len(m.unsent), maxExits)])
	m.unsent = m.unsent[len(exits):]
	if len(m.unsent) > 0 {
		wake.Up(m.news)
	}
	return exits
}

// Obey takes in a message from the leader. It does not block.
func (m *Manager) Obey(orders *heddlev1.NodeOrders) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if welcome := orders.GetWelcome(); welcome != nil {
		if welcome.GetTerm() < m.term {
			return failover.ErrStaleLeader
		}
		m.reconcile(welcome, orders.GetAssigned())
	}
	m.heard = time.Now()
	if keys := orders.GetTokenKeys(); len(keys) > 0 {
		if m.tokenKeys == nil {
			close(m.hasTokenKeys)
		}
		m.tokenKeys = keys
	}
	for _, assignment := range orders.GetAssigned() {
		m.assign(assignment.GetContainer())
	}
	for _, id := range orders.GetRevoked() {
		m.revoke(id)
	}
	for _, assignment := range orders.GetAssigned() {
		if c := m.containers[assignment.GetContainer().GetId()]; assignment.GetLaunch() != nil && !c.started && c.exit == nil {
			m.start(c, launch{Launch: assignment.GetLaunch(), credentials: assignment.GetCredentials()})
		}
	}
	for _, id := range orders.GetAcknowledged() {
		if c := m.containers[id]; c != nil && c.exit != nil {
			c.grant = nil
		}
	}
	for id, attempt := range orders.GetEndedAttempts() {
		if app := m.applications[id]; app != nil {
			app.endedAttempt = max(app.endedAttempt, attempt)
		}
	}
	for _, id := range endedApplications(orders) {
		if app := m.applications[id]; app != nil {
			app.ended = true
			m.retireIfIdle(app)
		}
	}
	if len(orders.GetAssigned()) > 0 {
		close(m.assigned)
		m.assigned = make(chan struct{})
	}
	return nil
}

// endedApplications includes those that ended while the node was away, of which
// a welcome lists only the containers that are still to be stopped.
func endedApplications(orders *heddlev1.NodeOrders) []string {
	ended := slices.Clone(orders.GetEndedApplications())
	if welcome := orders.GetWelcome(); welcome != nil {
		for _, assignment := range orders.GetAssigned() {
			if id := assignment.GetContainer().GetApplicationId(); !slices.Contains(welcome.GetApplications(), id) {
				ended = append(ended, id)
			}
		}
	}
	return ended
}

func (m *Manager) assign(grant *heddlev1.Container) {
	c := m.containers[grant.GetId()]
	if c == nil {
		c = m.add(grant.GetId(), grant.GetApplicationId(), grant.GetResources())
		c.application.ended = false
	}
	if c.grant == nil && c.exit != nil {
		m.unsent = append(m.unsent, c.exit)
		wake.Up(m.news)
	}
	c.application.endedAttempt = max(c.application.endedAttempt+1, grant.GetAttempt()) - 1
	c.grant, c.master = grant, grant.GetRequestId() == 0
}

func (m *Manager) revoke(id uint64) {
	order := shim.Order{Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED, Reason: "released or revoked", Grace: m.config.StopGrace}
	if c := m.containers[id]; c != nil {
		m.stop(c, order)
		return
	}
	m.unsent = append(m.unsent, &heddlev1.Exit{ContainerId: id, Cause: order.Cause, Diagnostics: order.Reason})
	wake.Up(m.news)
}

// stop ends a container. A second order counts only if it cuts the grace short.
func (m *Manager) stop(c *container, order shim.Order) {
	switch {
	case c.exit != nil:
	case !c.started:
		m.publish(c, &heddlev1.Exit{ContainerId: c.id, Cause: order.Cause, Diagnostics: unstarted + order.Reason})
		close(c.cleanedUp)
	case c.stopping == nil || c.stopping.Grace > 0 && order.Grace == 0:
		c.stopping = &order
		c.orders <- order
		c.interrupt()
	}
}

// publish makes a container's exit known.
func (m *Manager) publish(c *container, exit *heddlev1.Exit) {
	c.exit = exit
	m.gpus.Release(c.id)
	close(c.ended)
	if c.grant != nil {
		m.unsent = append(m.unsent, exit)
		wake.Up(m.news)
	}
	c.application.live--
	m.retireIfIdle(c.application)
}

// reconcile kills the containers and removes the files that a welcome does not
// list. Their room may have been given away, so new containers wait for that.
func (m *Manager) reconcile(welcome *heddlev1.NodeWelcome, assigned []*heddlev1.Assignment) {
	node := m.node
	node.ClusterID, node.Incarnation = welcome.GetClusterId(), welcome.GetIncarnation()
	changed := node != m.node
	if changed && m.node.Incarnation != 0 {
		m.config.Log.Warn("the node was declared lost, and joins anew without its containers and files")
	}
	m.node, m.term, m.unsent = node, welcome.GetTerm(), nil

	keptContainers, keptApplications := map[uint64]bool{}, map[string]bool{}
	for _, assignment := range assigned {
		keptContainers[assignment.GetContainer().GetId()] = true
	}
	for _, id := range welcome.GetApplications() {
		keptApplications[id] = !changed
	}
	cleared := []signal{m.reconciled}
	for _, c := range m.containers {
		c.grant = nil
		if keptContainers[c.id] {
			keptApplications[c.application.id] = true
		} else if c.exit == nil {
			m.stop(c, shim.Order{Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Reason: "given up by the ResourceManager"})
			cleared = append(cleared, c.ended)
		}
	}
	for id, app := range m.applications {
		if !keptApplications[id] {
			cleared = append(cleared, m.retire(app))
		}
	}

	reconciled := make(signal)
	m.reconciled = reconciled
	m.working.Go(func() {
		if !m.await(cleared...) {
			return
		}
		defer close(reconciled)
		if !changed {
			return
		}
		// If this fails, the state's id still gets the node the same incarnation.
		if err := m.config.State.SaveNode(node); err != nil {
			m.config.Log.Warn("cannot save the node's state", "error", err)
		}
	})
}
