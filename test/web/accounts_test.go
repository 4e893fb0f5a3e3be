//go:build integration

package web

import (
	"encoding/json"
	"strings"
)

func showUsage(v visit) {
	id := v.detachRun("--queue=default", "--name=metered", "--cpus=1", "sleep", "1.5")
	v.c.MustRun("app", "wait", id)
	v.goTo("/usage")
	v.awaitText("tbody tr", v.c.App(id).GetUser())
	v.click("[name=by] option:last-child")
	v.click(".search button")
	v.awaitText(`[data-key="default"]`, "granted")
	v.require(`parseFloat(document.querySelector('[data-key="default"] .wanted').getAttribute("width")) > 0`)
	v.inspect("usage", "body")
	v.click(`[data-key="default"] a`)
	v.awaitText("tbody", id)

	var answer struct {
		App struct{ MemorySeconds, VcoreSeconds int }
	}
	body := get(v.site+"/ws/v1/cluster/apps/"+id, strings.TrimSpace(v.c.MustRun("token").Stdout))
	must(v.T, json.Unmarshal([]byte(body), &answer))
	if answer.App.VcoreSeconds < 1 || answer.App.MemorySeconds < 128 || !strings.Contains(body, `"entry":{"key":"yarn.io/gpu","value":"0"}`) {
		v.T.Errorf("the REST API has %s", body)
	}
}
