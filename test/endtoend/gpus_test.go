package endtoend

import (
	"os"
	"os/exec"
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

	waiter := c.Start(append(run("--gpus=3"), say)...)
	waiter.AwaitStderr("too few GPUs are free: it needs 3 on one node, and the nodes have 2 free")
	wantOutput("the nodes have 2 free", "app", "list")
	c.MustRun("app", "kill", applicationID.FindString(waiter.Stderr()))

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

func TestAnEmbeddedJobLooksForGPUsOnlyIfItWantsSome(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Write("bin/nvidia-smi.txt", "#!/bin/sh\necho >> "+s.Path("asked")+"\n"+
		"echo '<nvidia_smi_log><gpu><uuid>GPU-1</uuid><minor_number>0</minor_number></gpu></nvidia_smi_log>'\n")
	// A child writes it, since a file that this process has had open for writing may be too busy to run.
	if err := exec.Command("install", s.Path("bin/nvidia-smi.txt"), s.Path("bin/nvidia-smi")).Run(); err != nil {
		t.Fatal(err)
	}
	s = s.WithEnv("PATH=" + s.Path("bin") + ":" + os.Getenv("PATH"))
	assertEnd(t, s.Run("run", "--env=CUDA_VISIBLE_DEVICES=0", "true"), 0, "CUDA_VISIBLE_DEVICES is ignored")
	if s.Exists("asked") {
		t.Error("a job that wants no GPU ran nvidia-smi")
	}
	s.Write("in", "line\n")
	s.MustRun("mr", "streaming", "-D", "mapreduce.map.resource.yarn.io/gpu=1", "-input", "in", "-output", "out",
		"-numReduceTasks", "0", "-mapper", "xargs -I{} printenv CUDA_VISIBLE_DEVICES")
	if got := s.Output("out") + s.MustRun("run", "--gpus=1", "printenv", "CUDA_VISIBLE_DEVICES").Stdout; strings.Count(got, "GPU-1") != 2 {
		t.Errorf("two jobs that want a GPU got %q", got)
	}
}
