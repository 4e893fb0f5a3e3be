//go:build integration

package web

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

const scrapeConfig = `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - {job_name: heddle-resourcemanager, static_configs: [{targets: [%q]}]}
  - {job_name: heddle-node, http_sd_configs: [{url: %q, authorization: {type: Bearer, credentials_file: token}}]}
`

func TestPrometheus(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{Nodes: 2})
	deploy, site := filepath.Join(harness.Root(t), "deploy"), c.Status().GetResourceManagers()[0].GetHttpUrl()
	c.Write("token", c.MustRun("token").Stdout)
	config := c.Write("prometheus.yml",
		fmt.Sprintf(scrapeConfig, deploy+"/prometheus/alerts.yml", strings.TrimPrefix(site, "http://"), site+"/prometheus/nodes"))
	address := "127.0.0.1:" + freePort(c.Sandbox)
	server := c.WithBinary("prometheus").Start("--config.file", config, "--storage.tsdb.path", c.Path("tsdb"), "--web.listen-address", address)
	awaitData := func(query string) {
		t.Helper()
		server.Await("data for "+query, func() bool {
			return strings.Contains(get("http://"+address+"/api/v1/query?query="+url.QueryEscape(query), ""), `"value":[`)
		})
	}

	c.MustRun("mr", "wordcount", c.Write("words", "a b a\n"), "counts")
	c.MustRun("queue", "apply", c.Write("queues.yaml", queueTree))
	startEndless(c, "busy")
	for _, query := range []string{
		`queue_cpu_used_cores{queue="data"} >= 1`, `queue_cpu_ceiling_cores{queue="data.etl"} == 3.2`,
		`queue_applications{queue="data.etl",state="running"} == 1`,
		`tasks{state="running"} >= 1`, `task_attempts_total{outcome="succeeded"} >= 2`,
		`application_duration_seconds_count == 1`, `scheduler_pass_seconds_count > 0`,
		`applications_ended_total{state="failed"} == 0`, `containers_ended_total{cause="out_of_memory"} == 0`,
	} {
		awaitData("heddle_resourcemanager_" + query)
	}
	promtool := c.WithBinary("promtool")
	promtool.MustRun("check", "config", "--syntax-only", deploy+"/prometheus/prometheus.yml")
	promtool.MustRun("test", "rules", deploy+"/prometheus/alerts_test.yml")
	for _, service := range []string{site, c.Nodes()[0].GetHttpUrl()} {
		c.WithBinary("sh").MustRun("-c", `grep -q ^heddle_ "$0" && promtool check metrics <"$0"`, c.Write("metrics", get(service+"/metrics", "")))
	}

	dashboards, err := filepath.Glob(deploy + "/grafana/*.json")
	if err != nil || len(dashboards) == 0 {
		t.Fatalf("found no dashboards: %v", err)
	}
	for _, file := range dashboards {
		var dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		must(t, json.Unmarshal([]byte(c.Read(file)), &dashboard))
		for _, panel := range dashboard.Panels {
			for _, target := range panel.Targets {
				awaitData(strings.NewReplacer("$__rate_interval", "1m", "$__range", "1m").Replace(target.Expr))
			}
		}
	}
	c.Kill("node-2")
	awaitData(`ALERTS{alertname="HeddleNodeLost",alertstate="firing"}`)
}
