//go:build integration && linux

package cgroups

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

const (
	exited      = heddlev1.ExitCause_EXIT_CAUSE_EXITED
	outOfMemory = heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY
	outOfDisk   = heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_DISK
	revoked     = heddlev1.ExitCause_EXIT_CAUSE_REVOKED
	lost        = heddlev1.ExitCause_EXIT_CAUSE_LOST

	small = 64 * units.MiB
	large = 400 * units.MiB
)

func runScenarios(t *testing.T) {
	must(t, os.WriteFile(cgroups+"/cgroup.subtree_control", []byte("+cpu +memory +pids"), 0))
	for _, scenario := range []struct {
		name string
		run  func(*cluster)
	}{
		{"undelegated", undelegatedGroupsAreLeftAlone},
		{"limits", memoryAndProcessesAreLimited},
		{"weight", busyContainersShareByWeight},
		{"cap", cappedContainerLeavesTheCPUIdle},
		{"kill", wholeTreeEndsWhoeverDies},
		{"disk", smallDisk},
		{"gpus", containersOpenOnlyTheirOwnGPUs},
	} {
		t.Run(scenario.name, func(t *testing.T) { scenario.run(newCluster(t)) })
	}
}

func undelegatedGroupsAreLeftAlone(c *cluster) {
	narrow := cgroups + "/narrow/group"
	must(c.T, os.MkdirAll(narrow, 0o755))
	before := c.layout()
	refused := func(path, want string) {
		c.config.Isolation, c.config.Cgroup.Path = "cgroup", path
		output, _ := c.nodeCommand(c.group).CombinedOutput()
		wantWords(c.T, string(output), "asks for cgroup isolation", want)
	}
	refused("", "not marked as delegated")
	refused(cgroups, "whole machine's group")
	refused(narrow, "cpu controller is not delegated")

	c.markDelegated()
	stranger := c.inGroup(c.group, "wait", c.path("stranger"))
	must(c.T, stranger.Start())
	refused(c.group, "holds other processes")
	c.config.Isolation, c.config.Cgroup.Path = "", ""
	if mode := c.startNode(c.group).GetIsolation(); mode != "watch" {
		c.Errorf("in a shared group the isolation is %q", mode)
	}
	c.release("stranger")
	must(c.T, stranger.Wait())
	if after := c.layout(); !maps.Equal(before, after) {
		c.Errorf("the groups %v have become %v", before, after)
	}
}

func memoryAndProcessesAreLimited(c *cluster) {
	c.config.Cgroup.MaxProcesses = 40
	before := c.layout()
	c.start()
	c.wantExit(c.run(small, units.CPU, "detach", "touch"), outOfMemory, "limit is 64MiB")
	if exit := c.wantExit(c.run(large, units.CPU, "touch"), exited, "status 0"); exit.GetPeakMemoryBytes() < 64<<20 ||
		exit.GetCpuMillis() == 0 {
		c.Errorf("after touching 200MiB the exit is %v", exit)
	}
	// The page cache is charged to the group, but is no reason to kill it.
	must(c.T, os.Chmod(diskDevice, 0o444))
	if exit := c.wantExit(c.run(small, units.CPU, "read-disk"), exited, "status 0"); exit.GetPeakMemoryBytes() > 32<<20 {
		c.Errorf("after reading a disk the exit is %v", exit)
	}
	c.wantExit(c.run(small, units.CPU, "fork"), exited, "limit of 40 processes", "cgroup.maxProcesses")

	for group, controllers := range c.layout() {
		if was, existed := before[group]; !strings.HasPrefix(group, c.group) && (!existed || was != controllers) {
			c.Errorf("%s, outside the delegated group, has changed", group)
		}
	}
}

func busyContainersShareByWeight(c *cluster) {
	c.start()
	light, heavy := c.run(small, units.CPU, "spin", c.path("light")), c.run(small, 3*units.CPU, "spin", c.path("heavy"))
	c.announced("light")
	c.announced("heavy")
	lightBefore, heavyBefore := c.cpuOf(light), c.cpuOf(heavy)
	c.eventually("they have run a while", func() bool { return c.cpuOf(heavy)-heavyBefore > 3*time.Second })
	ratio := float64(c.cpuOf(heavy)-heavyBefore) / float64(c.cpuOf(light)-lightBefore)
	c.Logf("3 CPUs got %.2f times as much as 1", ratio)
	if ratio < 2 || ratio > 4.5 {
		c.Fail()
	}
}

func cappedContainerLeavesTheCPUIdle(c *cluster) {
	c.config.Cgroup.CapCPU = true
	c.start()
	id := c.run(small, units.CPU/5, "spin", c.path("capped"))
	c.announced("capped")
	began, before := time.Now(), c.cpuOf(id)
	c.eventually("it has run a while", func() bool { return c.cpuOf(id)-before > 600*time.Millisecond })
	share := float64(c.cpuOf(id)-before) / float64(time.Since(began))
	c.Logf("0.2 CPUs got %.2f", share)
	if share > 0.3 {
		c.Fail()
	}
}

func wholeTreeEndsWhoeverDies(c *cluster) {
	c.config.Listen = "127.0.0.1:8041"
	c.start()
	released, unwatched := c.run(small, units.CPU, "orphan", "wait", c.path("a")), c.run(small, units.CPU, "orphan", "wait", c.path("b"))
	c.announced("a.orphaned")
	shim := c.announced("b.orphaned").parent

	must(c.T, c.node.Process.Kill(), syscall.Kill(shim, syscall.SIGKILL))
	_ = c.node.Wait()
	// A group that hands controllers down takes no process, so as with systemd's
	// DelegateSubgroup the NodeManager starts again in its leaf.
	c.startNode(c.group + "/nodemanager")
	c.wantExit(unwatched, lost, "shim was killed")
	wantWords(c.T, c.read(c.groupOf(released)+"/cgroup.events"), "populated 1")
	c.master.Release(released)
	c.wantExit(released, revoked)
	for _, name := range []string{"a", "b"} {
		pid := c.announced(name).pid
		c.eventually(name+" has ended", func() bool { return syscall.Kill(pid, 0) != nil })
	}
	c.wantExit(c.run(small, units.CPU, "touch"), outOfMemory)
}

func smallDisk(c *cluster) {
	must(c.T, mount("tmpfs", c.config.StateDir, "size=32m"))
	c.config.Health.DiskInterval = 200 * time.Millisecond
	c.start()
	c.wantExit(c.run(large, units.CPU, "fill", "nearly"), outOfDisk, "application_", "node-1", "scratchLimit is 28")

	// When another program fills the disk, nobody is blamed, and no exit is lost.
	id := c.run(small, units.CPU, "wait", c.path("last"))
	c.announced("last")
	c.Setenv("TMPDIR", c.config.StateDir)
	c.eventually("the disk is full and the node says so", func() bool {
		_ = fill("wholly") // Again each time, since the last container's files may still be going.
		nodes, err := c.client.Nodes(c.Context())
		return err == nil && strings.Contains(nodes[0].GetProblem(), c.config.StateDir+"/heddle-node-1 is full: 0B free")
	})
	c.release("last")
	c.wantExit(id, exited, "status 0")
}

func containersOpenOnlyTheirOwnGPUs(c *cluster) {
	// The stand-ins are the kernel's zero, full and random, which nothing else here needs.
	// The node offers the first two. The last has the numbers of null, and is no GPU.
	files := []string{"/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia2", "/dev/nvidiactl"}
	for i, minor := range []uint32{5, 7, 8, 3} {
		must(c.T, unix.Mknod(files[i], unix.S_IFCHR, int(unix.Mkdev(1, minor))), os.Chmod(files[i], 0o666))
		c.Cleanup(func() { must(c.T, os.Remove(files[i])) })
	}
	must(c.T, os.Chmod(c.config.Credentials, 0o600), os.Chown(c.dir, 0, 0), os.Chmod(c.dir, os.ModeSticky|0o777))
	c.asRoot, c.config.GPUs, c.config.Listen = true, []string{"0", "1"}, "127.0.0.1:8042"
	c.config.Users.RunAs, c.config.Users.Accounts = "submitter", map[string]string{"ada": fmt.Sprint(serviceUser, ":", serviceUser)}
	c.start()
	start := func(name string, gpus int64) uint64 {
		size := &heddlev1.Resources{MemoryBytes: int64(small), Gpus: gpus}
		id := c.runIn(size, append([]string{"open-devices", c.path(name)}, files...)...)
		c.announced(name)
		return id
	}
	finish := func(name string, id uint64, want string) {
		c.release(name)
		c.wantExit(id, exited, want)
	}
	first := start("first", 1)
	finish("none", start("none", 0), `told "", refused, refused, refused, opened`)

	must(c.T, c.node.Process.Kill())
	_ = c.node.Wait()
	c.startNode(c.group + "/nodemanager")
	finish("second", start("second", 1), `told "1", refused, opened, refused, opened`)
	finish("first", first, `told "0", opened, refused, refused, opened`)
	finish("both", start("both", 2), `told "0,1", opened, opened, refused, opened`)
}
