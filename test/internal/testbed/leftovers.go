package testbed

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/heddle/heddle/test/internal/harness"
)

// AwaitClean waits until nothing is left of the applications that have run, other
// than their output and their logs in the store.
func (c *Cluster) AwaitClean() {
	c.T.Helper()
	deadline := time.Now().Add(harness.Patience)
	for left := c.leftovers(); len(left) > 0; left = c.leftovers() {
		if time.Now().After(deadline) {
			c.T.Fatalf("left behind:\n%s", strings.Join(left, "\n"))
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (c *Cluster) leftovers() []string {
	left := slices.Concat(c.Scratch(), c.Glob(c.Store("records", "*")))
	for _, h := range c.NodeHosts {
		if node := c.Node(h); node.GetContainers() > 0 || node.GetUsed().GetMemoryBytes() > 0 {
			left = append(left, fmt.Sprintf("grants on %s: %v", h, node.GetUsed()))
		}
		for _, p := range c.OnNode(h.Name) {
			left = append(left, fmt.Sprintf("process %d in %s: %s", p.Pid, p.Dir, p.Command))
		}
		left = slices.Concat(left, c.Glob(h.Path("data", "containers", "*")), c.Glob(h.Path("data", "disk-*", "*", "apps", "*")))
	}
	return left
}

// Evidence names a file in the folder that a failed test leaves behind.
func (c *Cluster) Evidence(name string) string {
	return filepath.Join(harness.Root(c.T), ".cache", "failed", strings.ReplaceAll(c.T.Name(), "/", "-"), name)
}

// keepEvidence copies out the logs, with the stacks of whatever still runs.
func (c *Cluster) keepEvidence() {
	dir := c.Evidence("")
	c.T.Logf("the logs are kept in %s", dir)
	c.Write(filepath.Join(dir, "status"), c.describe())
	for _, job := range c.jobs {
		if job.Submitter != nil {
			c.Write(filepath.Join(dir, "clients", job.Name), job.Submitter.Stderr())
		}
	}
	for _, p := range c.Processes() {
		isService := slices.ContainsFunc(c.Hosts(), func(h *Host) bool { return h.service != nil && h.service.Pid() == p.Pid })
		if p.Role != "" || isService {
			p.Signal(syscall.SIGQUIT)
		}
		p.Signal(syscall.SIGCONT)
	}
	time.Sleep(time.Second) // Nothing says when the stacks have been written.
	for _, name := range c.Files(c.DevDir) {
		if base := filepath.Base(name); base == "log" || strings.Contains(base, "stderr") {
			if content, _ := os.ReadFile(filepath.Join(c.DevDir, name)); len(content) > 0 {
				c.Write(filepath.Join(dir, name), string(content))
			}
		}
	}
}

func (c *Cluster) describe() string {
	var text strings.Builder
	for _, p := range c.Processes() {
		fmt.Fprintf(&text, "process %d %s in %s: %s\n", p.Pid, p.Role, p.Dir, p.Command)
	}
	if c.Client == nil {
		return text.String()
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	nodes, _ := c.Client.Nodes(ctx) // The next call's error says why there are none.
	for _, node := range nodes {
		fmt.Fprintln(&text, node)
	}
	apps, err := c.Client.Applications(ctx, false)
	if err != nil {
		fmt.Fprintln(&text, err)
	}
	for _, listed := range apps[:min(len(apps), 20)] {
		app, _ := c.Client.Application(ctx, listed.GetId())
		fmt.Fprintln(&text, prototext.Format(app))
	}
	return text.String()
}
