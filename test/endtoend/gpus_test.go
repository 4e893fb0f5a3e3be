package endtoend

import (
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestEveryKindOfJobGetsGPUsOfItsOwn(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{NodeSettings: "gpus: [4, 5, 6]"})
	const say = `echo "[${CUDA_VISIBLE_DEVICES-unset}]"`
	run := func(flags ...string) []string {
		return slices.Concat([]string{"run", "--memory=64MiB", "--cpus=0.1"}, flags, []string{"--", "sh", "-c"})
	}
	wantOutput := func(want string, args ...string) {
		t.Helper()
		if got := c.MustRun(args...).Stdout; !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
			t.Errorf("%q prints %q, which lacks %q", args, got, want)
		}
	}
	wantOutput("[]", append(run(), say)...)
	assertEnd(t, c.Run(append(run("--gpus=4"), say)...), 1, "has 2GiB, 2 CPUs and 3 GPUs")
	assertEnd(t, c.Run(append(run("--gpus=0.5"), say)...), 2, "whole number of GPUs")

	holder := c.Start(append(run("--gpus=1"), say+"; until [ -e "+c.Path("go")+" ]; do sleep 0.1; done")...)
	holder.Await("it to have its GPU", func() bool { return strings.Contains(holder.Stdout(), "[4]") })
	wantOutput("GPUs granted 1 of 3", "cluster", "status")
	wantOutput("of 2 1 of 3", "node", "list")
	wantOutput("of 2 1 of 3", "queue", "list")
	wantOutput(`"gpus": 3`, "node", "list", "--json")

	c.Write("in", "line\n")
	for out, ask := range map[string][]string{"flag": {"--gpus=2"}, "property": {"-D", "mapreduce.map.resource.yarn.io/gpu=2"}} {
		c.MustRun(slices.Concat([]string{"mr", "streaming"}, ask,
			[]string{"-input", "in", "-output", out, "-numReduceTasks", "0", "-mapper", "xargs -I{} printenv CUDA_VISIBLE_DEVICES"})...)
		if got := strings.TrimSpace(c.Output(out)); got != "5,6" {
			t.Errorf("asked by %s, the mapper has %q", out, got)
		}
	}
	c.Write("go", "")
	holder.MustSucceed()
}
