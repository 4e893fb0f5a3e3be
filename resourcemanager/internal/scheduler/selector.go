package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Selector names the nodes that have a label, a front, or both. The empty one names all
// nodes. It is one string because it is part of a key that is hashed at every placement.
type Selector string

// Select makes a selector. Neither name may have a slash, and either may be empty.
func Select(label, front string) Selector {
	if front == "" {
		return Selector(label)
	}
	return Selector(label + "/" + front)
}

func (s Selector) parts() (label, front string) {
	label, front, _ = strings.Cut(string(s), "/")
	return label, front
}

// withoutLabel selects by the front alone.
func (s Selector) withoutLabel() Selector {
	label, _ := s.parts()
	return s[len(label):]
}

// qualifier follows the word "node" or "nodes" in a sentence.
func (s Selector) qualifier() (words string) {
	label, front := s.parts()
	if label != "" {
		words += " labelled " + label
	}
	if front != "" {
		words += " with the " + front + " front"
	}
	return words
}

// whyNone is the reason to wait if no node is selected.
func (s Selector) whyNone() string {
	switch label, front := s.parts(); {
	case front == "":
		return fmt.Sprintf("no node in service has the label %q", label)
	case label == "":
		return fmt.Sprintf("no node in service has its %s front turned on", front)
	default:
		return fmt.Sprintf("no node in service has both the label %q and its %s front turned on", label, front)
	}
}

// selectors returns all that select the node, the empty one first.
func (n Node) selectors() (all []Selector) {
	for _, front := range append([]string{""}, slices.Sorted(maps.Keys(n.Fronts))...) {
		for _, label := range append([]string{""}, n.Labels...) {
			all = append(all, Select(label, front))
		}
	}
	return all
}

// A nodeSet has nodes by name, host or rack, so that it covers those that join later.
type nodeSet map[string]bool

func newNodeSet(names []string) (set nodeSet) {
	if len(names) > 0 {
		set = make(nodeSet, len(names))
	}
	for _, name := range names {
		set[name] = true
	}
	delete(set, "")
	return set
}

func (s nodeSet) has(n *node) bool { return len(s) > 0 && (s[n.Name] || s[n.Host] || s[n.Rack]) }
