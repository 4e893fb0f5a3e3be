package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
)

func nodeDrainCommand() *cobra.Command {
	command := newCommand("drain NAME", "Give a node nothing new, so that it can be switched off", cobra.ExactArgs(1))
	wait := command.Flags().Bool("wait", false, "wait until nothing needs the node")
	deadline := command.Flags().Duration("deadline", 0, "after this long, stop what still runs there, to run again elsewhere (default never)")
	return remoteCommand(command, func(ctx context.Context, cluster remote, args []string) error {
		request := &heddlev1.UpdateNodeRequest{Name: args[0], Drain: new(true)}
		if command.Flags().Changed("deadline") {
			request.DrainTimeout = durationpb.New(*deadline)
		}
		node, err := askWith(ctx, cluster, cluster.UpdateNode, request)
		if err == nil && request.DrainTimeout != nil && node.GetDrainDeadline() == nil {
			return fmt.Errorf("%s is being drained with no deadline, since the leader's release has none: upgrade the cluster", args[0])
		}
		for said := ""; err == nil && *wait && node.GetState() == heddlev1.NodeState_NODE_STATE_DRAINING; {
			if node.GetProblem() != said {
				said = node.GetProblem()
				command.PrintErrf("%s is draining: %s\n", args[0], said)
			}
			if retry.Sleep(ctx, time.Second) != nil {
				return context.Cause(ctx)
			}
			node, err = readNode(ctx, cluster, args[0])
		}
		if err != nil {
			return err
		}
		if *wait && node.GetState() != heddlev1.NodeState_NODE_STATE_DRAINED {
			return fmt.Errorf("%s was returned to service before it had drained", args[0])
		}
		return printNodes(cluster.stdout, []*heddlev1.Node{node})
	})
}

func returnNode(ctx context.Context, cluster remote, args []string) error {
	return changeNode(ctx, cluster, &heddlev1.UpdateNodeRequest{Name: args[0], Drain: new(false)})
}

func removeNode(ctx context.Context, cluster remote, args []string) error {
	_, err := ask(ctx, cluster, func(ctx context.Context) (struct{}, error) { return struct{}{}, cluster.RemoveNode(ctx, args[0]) })
	if err == nil {
		cluster.display.Note(args[0] + " is removed. It can join again until you revoke its credentials")
	}
	return err
}

func nodeResizeCommand() *cobra.Command {
	command := newCommand("resize NAME", "Change how much a running node offers", cobra.ExactArgs(1))
	var memory units.Bytes
	var cpus units.CPUs
	command.Flags().Var(&memory, "memory", "the memory it offers (default as now)")
	command.Flags().Var(&cpus, "cpus", "the CPUs it offers (default as now)")
	reset := command.Flags().Bool("reset", false, "go back to what the node itself states")
	return remoteCommand(command, func(ctx context.Context, cluster remote, args []string) error {
		flags := command.Flags()
		if *reset == (memory > 0 || cpus > 0) || flags.Changed("memory") != (memory > 0) || flags.Changed("cpus") != (cpus > 0) {
			return cli.Usagef("give --memory, --cpus or both, above zero, or else --reset")
		}
		if (memory == 0) != (cpus == 0) {
			node, err := readNode(ctx, cluster, args[0])
			if err != nil {
				return err
			}
			memory = cmp.Or(memory, units.Bytes(node.GetCapacity().GetMemoryBytes()))
			cpus = cmp.Or(cpus, units.CPUs(node.GetCapacity().GetMilliCpus()))
		}
		return changeNode(ctx, cluster, &heddlev1.UpdateNodeRequest{Name: args[0], Capacity: units.Resources(memory, cpus)})
	})
}

func labelNode(ctx context.Context, cluster remote, args []string) error {
	return changeNode(ctx, cluster, &heddlev1.UpdateNodeRequest{Name: args[0], Labels: &heddlev1.NodeLabels{Names: args[1:]}})
}

// readNode looks in the list of nodes, since a leader of release 0.1.0 has no call for one.
func readNode(ctx context.Context, cluster remote, name string) (*heddlev1.Node, error) {
	nodes, err := ask(ctx, cluster, cluster.Nodes)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(nodes, func(node *heddlev1.Node) bool { return node.GetRef().GetName() == name }); i >= 0 {
		return nodes[i], nil
	}
	return nil, fmt.Errorf("the cluster knows no node %.300q", name)
}

func changeNode(ctx context.Context, cluster remote, request *heddlev1.UpdateNodeRequest) error {
	node, err := askWith(ctx, cluster, cluster.UpdateNode, request)
	if err != nil {
		return err
	}
	return printNodes(cluster.stdout, []*heddlev1.Node{node})
}
