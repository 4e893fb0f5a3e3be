package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/queuefile"
)

func queueCommand() *cobra.Command {
	return newGroup("queue", "Share the cluster among teams",
		queueListCommand(), queueApplyCommand(), queueImportCommand(),
		flaglessCommand("export", "Print the queues as a file to edit and apply", cobra.NoArgs, exportQueues))
}

func queueListCommand() *cobra.Command {
	command := newCommand("list", "List the queues, with what each holds and may hold", cobra.NoArgs)
	return showCommand(command, (*api.Client).Queues, each(viewQueue), func(w io.Writer, queues []*heddlev1.Queue) error {
		header := []string{"NAME", "GUARANTEE", "CEILING", "WEIGHT", "RUNNING", "PENDING", "MEMORY", "CPUS", "GPUS", "WANTED"}
		return tableWithGPUs(w, header, viewsOf(queues, queueRow))
	})
}

func queueApplyCommand() *cobra.Command {
	command := newCommand("apply FILE", "Replace the queues with those of a file", cobra.ExactArgs(1))
	dryRun := command.Flags().Bool("dry-run", false, "check the change and show it, but do not make it")
	return remoteCommand(command, func(ctx context.Context, cluster remote, args []string) error {
		specs, err := queuefile.Load(args[0])
		if err != nil {
			return err
		}
		response, err := askWith(ctx, cluster, cluster.ApplyQueues, &heddlev1.ApplyQueuesRequest{Queues: specs, DryRun: *dryRun})
		if err != nil {
			return err
		}
		if *dryRun {
			defer command.PrintErrln("This was a dry run: the queues are as they were.")
		}
		return printf(cluster.stdout, "%s\n", cmp.Or(strings.Join(queueChanges(response.GetPrevious(), specs), "\n"), "no change"))
	})
}

func queueChanges(before, after []*heddlev1.QueueSpec) (changes []string) {
	indexByName := func(among []*heddlev1.QueueSpec, of *heddlev1.QueueSpec) int {
		return slices.IndexFunc(among, func(spec *heddlev1.QueueSpec) bool { return spec.GetName() == of.GetName() })
	}
	for _, spec := range after {
		if at := indexByName(before, spec); at < 0 {
			changes = append(changes, "add "+spec.GetName())
		} else if !proto.Equal(before[at], spec) {
			changes = append(changes, "change "+spec.GetName())
		}
	}
	for _, spec := range before {
		if indexByName(after, spec) < 0 {
			changes = append(changes, "remove "+spec.GetName())
		}
	}
	return changes
}

func exportQueues(ctx context.Context, cluster remote, _ []string) error {
	queues, err := ask(ctx, cluster, cluster.Queues)
	if err != nil {
		return err
	}
	return queuefile.Write(cluster.stdout, viewsOf(queues, (*heddlev1.Queue).GetSpec))
}

func queueImportCommand() *cobra.Command {
	return &cobra.Command{
		Use: "import FILE", Short: "Print Hadoop's capacity-scheduler.xml as a file to apply", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			specs, leftOut, err := queuefile.Import(args[0])
			if err != nil {
				return err
			}
			for _, name := range leftOut {
				command.PrintErrf("Warning: %s is not carried over\n", cli.Line(name))
			}
			return queuefile.Write(command.OutOrStdout(), specs)
		},
	}
}

func queueRow(q *heddlev1.Queue) []string {
	spec := q.GetSpec()
	return []string{
		spec.GetName(), queuefile.Share(spec.GetGuarantee()).String(), queuefile.Share(cmp.Or(spec.GetCeiling(), 1)).String(),
		fmt.Sprint(cmp.Or(spec.GetWeight(), 1)), fmt.Sprint(q.GetRunningApplications()), fmt.Sprint(q.GetPendingApplications()),
		memoryShare(q.GetUsed(), q.GetCeiling()), cpuShare(q.GetUsed(), q.GetCeiling()), gpuShare(q.GetUsed(), q.GetCeiling()),
		units.Describe(q.GetWanted()),
	}
}

type queueView struct {
	Name                string        `json:"name"`
	Leaf                bool          `json:"leaf"`
	Weight              float64       `json:"weight"`
	Guarantee           resourcesView `json:"guarantee"`
	Ceiling             resourcesView `json:"ceiling"`
	Used                resourcesView `json:"used"`
	Wanted              resourcesView `json:"wanted"`
	RunningApplications uint32        `json:"runningApplications"`
	PendingApplications uint32        `json:"pendingApplications"`
}

func viewQueue(q *heddlev1.Queue) queueView {
	return queueView{
		Name: q.GetSpec().GetName(), Leaf: q.GetLeaf(), Weight: cmp.Or(q.GetSpec().GetWeight(), 1),
		Guarantee: viewResources(q.GetGuarantee()), Ceiling: viewResources(q.GetCeiling()),
		Used: viewResources(q.GetUsed()), Wanted: viewResources(q.GetWanted()),
		RunningApplications: q.GetRunningApplications(), PendingApplications: q.GetPendingApplications(),
	}
}
