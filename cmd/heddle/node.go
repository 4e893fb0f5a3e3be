package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
)

func nodeCommand() *cobra.Command {
	list := newCommand("list", "List the nodes, with their load and health", cobra.NoArgs)
	return newGroup("node", "List, invite, drain, remove, resize and label the cluster's nodes",
		showCommand(list, (*api.Client).Nodes, each(viewNode), printNodes),
		nodeDrainCommand(), nodeResizeCommand(), nodeInviteCommand(),
		flaglessCommand("return NAME", "Put a drained node back in service", cobra.ExactArgs(1), returnNode),
		flaglessCommand("remove NAME", "Forget a node that is lost, or drained and stopped", cobra.ExactArgs(1), removeNode),
		flaglessCommand("label NAME [LABEL...]", "Replace a node's labels", cobra.MinimumNArgs(1), labelNode))
}

func printNodes(w io.Writer, nodes []*heddlev1.Node) error {
	header := []string{"NAME", "STATE", "CONTAINERS", "MEMORY", "CPUS", "GPUS", "SCRATCH", "ISOLATION", "ADDRESS", "LABELS", "PROBLEM"}
	return tableWithGPUs(w, header, viewsOf(nodes, nodeRow))
}

func nodeRow(n *heddlev1.Node) []string {
	problem := n.GetProblem()
	if deadline := n.GetDrainDeadline(); deadline != nil && n.GetState() == heddlev1.NodeState_NODE_STATE_DRAINING {
		problem += "; its deadline is " + localTime(deadline.AsTime())
	}
	return []string{
		n.GetRef().GetName(), cli.Enum(n.GetState()), fmt.Sprint(n.GetContainers()),
		memoryShare(n.GetUsed(), n.GetCapacity()), cpuShare(n.GetUsed(), n.GetCapacity()), gpuShare(n.GetUsed(), n.GetCapacity()),
		units.Bytes(n.GetScratchFreeBytes()).String(), n.GetIsolation(),
		n.GetRef().GetAddress(), strings.Join(n.GetLabels(), ","), problem,
	}
}

type nodeView struct {
	Name             string        `json:"name"`
	State            string        `json:"state"`
	Problem          string        `json:"problem,omitempty"`
	DrainDeadline    time.Time     `json:"drainDeadline,omitzero"`
	Address          string        `json:"address"`
	HTTPURL          string        `json:"httpURL"`
	Rack             string        `json:"rack"`
	Labels           []string      `json:"labels,omitempty"`
	Resized          bool          `json:"resized,omitempty"`
	Isolation        string        `json:"isolation"`
	Platform         string        `json:"platform"`
	Containers       uint32        `json:"containers"`
	Capacity         resourcesView `json:"capacity"`
	Used             resourcesView `json:"used"`
	ScratchFreeBytes int64         `json:"scratchFreeBytes"`
}

func viewNode(n *heddlev1.Node) nodeView {
	return nodeView{
		Name: n.GetRef().GetName(), State: cli.Enum(n.GetState()), Problem: n.GetProblem(), DrainDeadline: timeOf(n.GetDrainDeadline()),
		Address: n.GetRef().GetAddress(), HTTPURL: n.GetHttpUrl(), Rack: n.GetRef().GetRack(), Isolation: n.GetIsolation(),
		Labels: n.GetLabels(), Resized: n.GetResized(), Platform: n.GetPlatform(),
		Containers: n.GetContainers(), Capacity: viewResources(n.GetCapacity()),
		Used: viewResources(n.GetUsed()), ScratchFreeBytes: n.GetScratchFreeBytes(),
	}
}
