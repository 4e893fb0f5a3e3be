//go:build integration

package endtoend

import (
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestHistoryAndUsage(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{RMSettings: "keepEnded: 1"})
	c.MustRun("queue", "apply", c.Write("queues.yaml", "queues: [{name: default}, {name: prod}, {name: preprod}]"))
	const busy = `i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; sleep 0.3; echo warp`
	id := applicationID.FindString(c.MustRun("run", "--name=First", "--queue=prod", "--memory=256MiB", "--cpus=1", "sh", "-c", busy).Stderr)
	c.Run("run", "--name=second", "--queue=preprod", "false")
	c.MustRun("run", "--name=third", "true")
	c.Await("two applications to leave memory", func() bool { return len(c.Apps(true)) == 1 })

	type named struct{ Name string }
	for flags, want := range map[string]string{
		"": "", "--all": "First second third", "--all --limit=2": "second third", "--all --queue=prod": "First",
		"--state=failed,killed": "second", "--all --name=IR": "First third", "--all --user=nobody-else": "",
		"--since=7d": "First second third", "--since=0s": "", "--until=2020-01-31": "",
	} {
		var got []string
		for _, app := range harness.JSON[[]named](c.Sandbox, slices.Concat([]string{"app", "list"}, strings.Fields(flags))...) {
			got = append(got, app.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("app list %s gives %q, not %q", flags, got, want)
		}
	}
	assertEnd(t, c.Run("app", "list", "--state=asleep"), 2, "the states are")
	assertEnd(t, c.Run("app", "list", "--since=1h", "--until=2h"), 2, "ends before it begins")
	assertEnd(t, c.Run("app", "list", "--limit=-1"), 2, "a whole number from 0")
	assertEnd(t, c.Run("usage", "--user=ada", "--queue=prod"), 2, "not both")
	assertEnd(t, c.Run("usage", "--since=yesterday"), 2, "like 90m")
	assertEnd(t, c.Run("usage", "--by=node"), 2, "user or queue")
	assertEnd(t, c.Run("app", "wait", id), 0, id+" succeeded")
	if logs := c.MustRun("app", "logs", id).Stdout; !strings.Contains(logs, "warp") {
		t.Errorf("the logs are %q", logs)
	}

	type usage struct{ MemoryByteSeconds, CPUSeconds, UsedMemoryByteSeconds, UsedCPUSeconds float64 }
	type account struct {
		Queue string
		usage
	}
	own := harness.JSON[struct{ Usage usage }](c.Sandbox, "app", "status", id).Usage
	if own.CPUSeconds < 0.3 || own.MemoryByteSeconds < 0.3*(256<<20) || own.UsedCPUSeconds == 0 ||
		own.UsedMemoryByteSeconds == 0 || own.UsedMemoryByteSeconds > own.MemoryByteSeconds {
		t.Errorf("the application's usage is %+v", own)
	}
	queues := harness.JSON[[]account](c.Sandbox, "usage", "--by=queue", "--since=1h")
	if len(queues) != 3 || queues[2] != (account{"prod", own}) {
		t.Errorf("the queues' usage is %+v, and that of the one application in prod %+v", queues, own)
	}
	for flag, want := range map[string]int{"--queue=prod": 1, "--queue=pre": 0, "--user=" + c.App(id).GetUser(): 1, "--user=nobody-else": 0} {
		if rows := harness.JSON[[]account](c.Sandbox, "usage", flag); len(rows) != want {
			t.Errorf("usage %s gives %+v", flag, rows)
		}
	}
	if before := harness.JSON[[]account](c.Sandbox, "usage", "--until=1d"); len(before) != 0 {
		t.Errorf("before the cluster began it had used %+v", before)
	}
	if text := c.MustRun("usage", "--by=queue").Stdout; !strings.Contains(text, "CPU-HOURS GRANTED") || !strings.Contains(text, "\nprod ") {
		t.Errorf("the table is:\n%s", text)
	}
}
