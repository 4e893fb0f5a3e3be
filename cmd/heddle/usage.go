package main

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
)

func usageCommand() *cobra.Command {
	command := newCommand("usage", "Show the memory, CPU and GPU time that each user or queue was granted, and what it used", cobra.NoArgs)
	by := command.Flags().String("by", "user", "sum by `user or queue`")
	user := command.Flags().String("user", "", "only this user's row")
	queue := command.Flags().String("queue", "", "only the rows of this queue and those below it; implies --by queue")
	since := momentFlag(command, "since", "count from then, and not from the beginning")
	until := momentFlag(command, "until", "count up to then, and not up to now")
	asJSON := jsonFlag(command)
	return remoteCommand(command, func(ctx context.Context, cluster remote, _ []string) error {
		if *queue != "" && !command.Flags().Changed("by") {
			*by = "queue"
		}
		grouping, known := map[string]heddlev1.UsageGrouping{
			"user": heddlev1.UsageGrouping_USAGE_GROUPING_USER, "queue": heddlev1.UsageGrouping_USAGE_GROUPING_QUEUE,
		}[*by]
		if !known {
			return cli.Usagef("--by is %q, but must be user or queue", *by)
		}
		if *user != "" && *by != "user" || *queue != "" && *by != "queue" {
			return cli.Usagef("usage is summed by user or by queue, not both: --user goes with --by user, and --queue with --by queue")
		}
		usage, err := askWith(ctx, cluster, cluster.Usage, &heddlev1.GetUsageRequest{By: grouping, Since: since.stamp, Until: until.stamp})
		if err != nil {
			return err
		}
		usage.Accounts = slices.DeleteFunc(usage.Accounts, func(account *heddlev1.UsageAccount) bool {
			return *user != "" && account.GetName() != *user || *queue != "" && !strings.HasPrefix(account.GetName()+".", *queue+".")
		})
		if !*asJSON {
			return printUsage(cluster.stdout, *by, usage)
		}
		return cli.JSON(cluster.stdout, viewsOf(usage.GetAccounts(), func(account *heddlev1.UsageAccount) accountView {
			view := accountView{Since: timeOf(usage.GetSince()), Until: timeOf(usage.GetUntil()), resourceTimeView: viewUsage(account.GetUsage())}
			if grouping == heddlev1.UsageGrouping_USAGE_GROUPING_QUEUE {
				view.Queue = account.GetName()
			} else {
				view.User = account.GetName()
			}
			return view
		}))
	})
}

type accountView struct {
	User  string    `json:"user,omitempty"`
	Queue string    `json:"queue,omitempty"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	resourceTimeView
}

type resourceTimeView struct {
	MemoryByteSeconds     float64 `json:"memoryByteSeconds"`
	CPUSeconds            float64 `json:"cpuSeconds"`
	GPUSeconds            float64 `json:"gpuSeconds"`
	UsedMemoryByteSeconds float64 `json:"usedMemoryByteSeconds"`
	UsedCPUSeconds        float64 `json:"usedCpuSeconds"`
}

func viewUsage(u *heddlev1.Usage) resourceTimeView {
	return resourceTimeView{
		MemoryByteSeconds: u.GetMemoryByteMillis() / 1e3, CPUSeconds: u.GetCpuMicros() / 1e6, GPUSeconds: u.GetGpuMillis() / 1e3,
		UsedMemoryByteSeconds: u.GetUsedMemoryByteMillis() / 1e3, UsedCPUSeconds: u.GetUsedCpuMicros() / 1e6,
	}
}

func printUsage(w io.Writer, by string, usage *heddlev1.GetUsageResponse) error {
	if err := printf(w, "From %s to %s\n\n", localTime(timeOf(usage.GetSince())), localTime(timeOf(usage.GetUntil()))); err != nil {
		return err
	}
	rows := [][]string{{strings.ToUpper(by), "GIB-HOURS GRANTED", "USED", "CPU-HOURS GRANTED", "USED", "GPU-HOURS GRANTED"}}
	for _, account := range usage.GetAccounts() {
		v := viewUsage(account.GetUsage())
		rows = append(rows, []string{
			account.GetName(), units.Hours(v.MemoryByteSeconds / float64(units.GiB)), units.Hours(v.UsedMemoryByteSeconds / float64(units.GiB)),
			units.Hours(v.CPUSeconds), units.Hours(v.UsedCPUSeconds), units.Hours(v.GPUSeconds),
		})
	}
	return cli.Table(w, rows)
}
