//go:build integration

package web

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

func TestGPUsShowInPagesRESTAndMetrics(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{NodeSettings: "gpus: [0, 1, 2]"})
	id := strings.TrimSpace(c.MustRun("run", "--gpus=2", "--memory=64MiB", "--detach", "--", "sleep", "600").Stdout)
	c.AwaitApp(id, "it to have its GPUs", func(app *heddlev1.Application) bool { return app.GetHeld().GetGpus() == 2 })
	site, node := c.Status().GetResourceManagers()[0].GetHttpUrl(), c.Nodes()[0].GetHttpUrl()
	token, rest := strings.TrimSpace(c.MustRun("token").Stdout), site+"/ws/v1/cluster"
	const yarnGPUs = `{"name":"yarn.io/gpu","resourceType":"COUNTABLE","units":"","value":`
	const used, all, free = yarnGPUs + "2}", yarnGPUs + "3}", yarnGPUs + "1}"
	for url, texts := range map[string][]string{
		site + "/":             {"GPUs</h2><p><b>2</b> of 3"},
		site + "/nodes":        {"GPUs: 2 of 3"},
		site + "/nodes/node-1": {"GPUs</h2><p><b>2</b> of 3"},
		site + "/queues":       {"2 GPUs"},
		site + "/apps/" + id:   {"2 GPUs"},
		rest + "/metrics":      {used, all},
		rest + "/nodes":        {used, all, free},
		rest + "/scheduler":    {used},
		rest + "/apps/" + id:   {used},
		site + "/metrics":      {"_gpu_capacity_devices 3", "_gpu_used_devices 2", `_queue_gpu_used_devices{queue="default"} 2`},
		node + "/metrics":      {"_gpu_capacity_devices 3", "_gpu_used_devices 2"},
	} {
		for _, text := range texts {
			c.Await(url+" to show "+text, func() bool { return strings.Contains(get(url, token), text) })
		}
	}
}
