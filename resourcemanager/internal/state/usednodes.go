package state

import (
	"slices"
)

// An application uses a node from its first grant there until the node's incarnation ends, or
// until its files are needed no more. A large cluster has millions of such pairs, so each side
// keeps a plain list, and the sorted names of the stored form exist only in a snapshot.

// Nodes returns the names, in order, of the nodes whose present incarnation has run the application's containers.
func (a *Application) Nodes() []string {
	names := make([]string, len(a.UsedNodes))
	for i, node := range a.UsedNodes {
		names[i] = node.Name()
	}
	slices.Sort(names)
	return names
}

// ApplicationsOn returns the applications that have run on a node, oldest first.
func (s *State) ApplicationsOn(node *Node) []*Application {
	applications := make([]*Application, len(node.applications))
	for i, number := range node.applications {
		applications[i] = s.applications[number]
	}
	return applications
}

func (n *Node) isUsedBy(app *Application) bool {
	_, found := slices.BinarySearch(n.applications, app.Number)
	return found
}

func (a *Application) use(node *Node) {
	if at, found := slices.BinarySearch(node.applications, a.Number); !found {
		node.applications = slices.Insert(node.applications, at, a.Number)
		a.UsedNodes = append(a.UsedNodes, node)
	}
}

func (a *Application) unlinkNodes() {
	for _, node := range a.UsedNodes {
		at, _ := slices.BinarySearch(node.applications, a.Number)
		node.applications = slices.Delete(node.applications, at, at+1)
	}
	a.UsedNodes = nil
}

// unlinkApplications returns those that had used the node.
func (s *State) unlinkApplications(node *Node) []*Application {
	applications := s.ApplicationsOn(node)
	for _, app := range applications {
		at := slices.Index(app.UsedNodes, node)
		app.UsedNodes = slices.Delete(app.UsedNodes, at, at+1)
	}
	node.applications = nil
	return applications
}

// listUsedNodes fills in the applications' records for a snapshot, until undo is called.
func (s *State) listUsedNodes() (undo func()) {
	for app := range s.Applications(0) {
		app.Application.Nodes = make([]string, 0, len(app.UsedNodes))
	}
	for node := range s.Nodes("") {
		for _, number := range node.applications {
			record := s.applications[number].Application
			record.Nodes = append(record.Nodes, node.Name())
		}
	}
	return func() {
		for app := range s.Applications(0) {
			app.Application.Nodes = nil
		}
	}
}
