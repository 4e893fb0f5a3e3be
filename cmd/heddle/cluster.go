package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
)

func clusterCommand() *cobra.Command {
	status := newCommand("status", "Show the leader, the ResourceManagers and the cluster's load", cobra.NoArgs)
	return newGroup("cluster", "Look at the cluster, change its ResourceManagers, save its state",
		showCommand(status, (*api.Client).Cluster, viewCluster, printCluster),
		flaglessCommand("add NAME HOST[:PORT]", "Add a ResourceManager that is running and waits to join", cobra.ExactArgs(2), addMember),
		flaglessCommand("remove NAME", "Remove a ResourceManager, running or not", cobra.ExactArgs(1), removeMember),
		flaglessCommand("upgrade", "Finish an upgrade of every ResourceManager; none can go back afterwards", cobra.NoArgs, upgradeCluster),
		flaglessCommand("snapshot FILE", "Save the cluster's state to a file, whole or not at all", cobra.ExactArgs(1), saveSnapshot))
}

type clusterView struct {
	ID                  int64                 `json:"id"`
	Leader              string                `json:"leader"`
	Term                uint64                `json:"term"`
	Format              uint32                `json:"format"`
	ResourceManagers    []resourceManagerView `json:"resourceManagers"`
	Nodes               uint32                `json:"nodes"`
	Capacity            resourcesView         `json:"capacity"`
	Used                resourcesView         `json:"used"`
	ScratchFreeBytes    int64                 `json:"scratchFreeBytes"`
	PendingApplications uint32                `json:"pendingApplications"`
	RunningApplications uint32                `json:"runningApplications"`
}

type resourceManagerView struct {
	Name         string `json:"name"`
	Address      string `json:"address"`
	HTTPURL      string `json:"httpURL"`
	Reachable    bool   `json:"reachable"`
	Joining      bool   `json:"joining"`
	Problem      string `json:"problem"`
	Release      string `json:"release"`
	NewestFormat uint32 `json:"newestFormat"`
}

func viewCluster(c *heddlev1.Cluster) clusterView {
	return clusterView{
		ID: c.GetId(), Leader: c.GetLeader(), Term: c.GetTerm(), Format: c.GetFormat(),
		ResourceManagers: viewsOf(c.GetResourceManagers(), func(rm *heddlev1.ResourceManager) resourceManagerView {
			return resourceManagerView{
				rm.GetName(), rm.GetAddress(), rm.GetHttpUrl(), rm.GetReachable(),
				rm.GetJoining(), rm.GetProblem(), rm.GetRelease(), rm.GetNewestFormat(),
			}
		}),
		Nodes: c.GetNodes(), Capacity: viewResources(c.GetCapacity()),
		Used: viewResources(c.GetUsed()), ScratchFreeBytes: c.GetScratchFreeBytes(),
		PendingApplications: c.GetPendingApplications(), RunningApplications: c.GetRunningApplications(),
	}
}

func printCluster(w io.Writer, c *heddlev1.Cluster) error {
	summary := [][]string{
		{"Leader", fmt.Sprintf("%s, in term %d", c.GetLeader(), c.GetTerm())},
		{"Usable nodes", fmt.Sprint(c.GetNodes())},
		{"Memory granted", memoryShare(c.GetUsed(), c.GetCapacity())},
		{"CPUs granted", cpuShare(c.GetUsed(), c.GetCapacity())},
		{"GPUs granted", gpuShare(c.GetUsed(), c.GetCapacity())},
		{"Free scratch space", units.Bytes(c.GetScratchFreeBytes()).String()},
		{"Applications", fmt.Sprintf("%d running, %d pending", c.GetRunningApplications(), c.GetPendingApplications())},
	}
	summary = slices.DeleteFunc(summary, func(row []string) bool { return row[1] == "" })
	if err := cli.Table(w, append(summary, nil)); err != nil {
		return err
	}
	rows := [][]string{{"RESOURCEMANAGER", "STATE", "ADDRESS", "RELEASE", "HTTP"}}
	var problems [][]string
	for _, rm := range c.GetResourceManagers() {
		state := "follower"
		switch {
		case rm.GetName() == c.GetLeader():
			state = "leader"
		case rm.GetProblem() != "":
			state = "not ready"
		case !rm.GetReachable():
			state = "unreachable"
		case rm.GetJoining():
			state = "joining"
		}
		rows = append(rows, []string{rm.GetName(), state, rm.GetAddress(), rm.GetRelease(), rm.GetHttpUrl()})
		if rm.GetProblem() != "" {
			problems = append(problems, []string{rm.GetName() + ":", rm.GetProblem()})
		}
	}
	if err := cli.Table(w, rows); err != nil || len(problems) == 0 {
		return err
	}
	return cli.Table(w, append([][]string{{}}, problems...))
}
