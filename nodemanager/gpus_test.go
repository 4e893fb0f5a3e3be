package nodemanager_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/base/units"
)

// spawnWith starts the node with more variables, and with a script as its nvidia-smi.
func (r *rig) spawnWith(script string, variables ...string) {
	r.must(os.MkdirAll(r.path("bin"), 0o700))
	r.must(configfile.Save(r.path("config.yaml"), r.config))
	// A child writes it, since a file that this process has had open for writing may be too busy to run.
	r.must(exec.Command("sh", "-c", `printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0"`, r.path("bin", "nvidia-smi"), script).Run())
	command := exec.Command(r.self(), "node", r.path("config.yaml"))
	command.Env, command.Stderr = append([]string{"PATH=" + r.path("bin") + ":" + os.Getenv("PATH")}, variables...), r.Output()
	r.must(command.Start())
	r.stop = func() { _, _ = command.Process.Kill(), command.Wait() }
}

const twoGPUs = `echo '<?xml version="1.0" ?><!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd"><nvidia_smi_log>
<attached_gpus>2</attached_gpus>
<gpu id="00000000:17:00.0"><uuid>GPU-aaaa</uuid><minor_number>1</minor_number></gpu>
<gpu id="00000000:65:00.0"><uuid>GPU-bbbb</uuid><minor_number>0</minor_number></gpu></nvidia_smi_log>'`

// launchWithGPUs starts a container that notes its devices under name, and runs until name.go exists.
func (r *rig) launchWithGPUs(name string, count int64) *heddlev1.Container {
	r.Helper()
	grant, launch := r.Grant(appA, units.GiB), r.sh(`echo "${CUDA_VISIBLE_DEVICES-unset}" > "$T/`+name+`"; await `+name+`.go`)
	grant.Resources.Gpus, launch.Environment["CUDA_VISIBLE_DEVICES"] = count, "7"
	r.Assign(grant)
	r.must(r.start(grant, launch))
	return grant
}

func (r *rig) wantGPUs(name string, count int64, want string) *heddlev1.Container {
	r.Helper()
	grant := r.launchWithGPUs(name, count)
	var got []byte
	r.eventually(name+" has started", func() bool {
		got, _ = os.ReadFile(r.path(name))
		return strings.HasSuffix(string(got), "\n")
	})
	if string(got) != want+"\n" {
		r.Errorf("%s has the GPUs %q, want %q", name, got, want)
	}
	return grant
}

func TestContainersKeepGPUsOfTheirOwnThroughARestart(t *testing.T) {
	r := newRig(t)
	r.config.GPUs = []string{"3", "0", "1", "2"}
	r.spawn("node")
	r.join()
	brief, pair, none := r.wantGPUs("brief", 1, "3"), r.wantGPUs("pair", 2, "0,1"), r.wantGPUs("none", 0, "")

	r.stop()
	r.spawn("node")
	r.join(brief, pair, none)
	r.wantGPUs("last", 1, "2")
	r.wantExit(r.launchWithGPUs("surplus", 1), lost, 0, "fewer than 1 of them are free")
	r.touch("brief.go")
	r.wantExit(brief, exited, 0)
	r.wantGPUs("heir", 1, "3")

	// What a lost node ran has ended before its devices are given again.
	r.Disconnect()
	r.Incarnation++
	r.join()
	r.wantGPUs("all", 4, "3,0,1,2")
}

func TestNodeFindsItsGPUs(t *testing.T) {
	for name, c := range map[string]struct {
		listed            []string
		script, own, want string
	}{
		"by UUID":                      {script: twoGPUs, want: "GPU-aaaa,GPU-bbbb"},
		"unless they are listed":       {script: twoGPUs, listed: []string{"1"}, want: "1"},
		"or the list is empty":         {script: twoGPUs, listed: []string{}},
		"or it may use only some":      {script: twoGPUs, own: "GPU-bbbb,-1,0", want: "GPU-bbbb"},
		"and starts without a driver":  {script: "echo cannot communicate with the driver; exit 9"},
		"or with a report that is cut": {script: "echo '<nvidia_smi_log><gpu><uuid>GPU-aaaa</uuid></gpu>'"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.config.GPUs = c.listed
			if c.own == "" {
				r.spawnWith(c.script)
			} else {
				r.spawnWith(c.script, "CUDA_VISIBLE_DEVICES="+c.own)
			}
			r.join()
			r.wantGPUs("all", r.hello.GetCapacity().GetGpus(), c.want)
		})
	}
}

func TestGPUThatIsHeldUnderAnotherNameIsNotGivenAgain(t *testing.T) {
	r := newRig(t)
	r.config.GPUs = []string{"0", "1"}
	r.spawnWith(twoGPUs)
	r.join()
	holder := r.wantGPUs("holder", 1, "0")

	r.stop()
	r.config.GPUs = nil
	r.spawnWith(twoGPUs)
	r.join(holder)
	r.wantExit(r.launchWithGPUs("early", 1), lost, 0, "cannot tell which GPUs are free")
	r.touch("holder.go")
	r.wantExit(holder, exited, 0)
	r.wantGPUs("late", 1, "GPU-aaaa")
}
