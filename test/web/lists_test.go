//go:build integration

package web

import (
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/test/internal/harness"
)

func keepFocus(v visit) {
	older := v.detachRun("--name=focused", "true")
	v.goTo("/apps")
	v.awaitText("tbody tr", older)
	v.run(`document.querySelector("tbody a").focus(); return ""`)
	v.awaitText("tbody tr", v.detachRun("--name=newer", "true"))
	v.press("\uE007") // WebDriver's Enter
	v.awaitText("#name", "focused")
}

func keepSelection(v visit) {
	id := v.detachRun("sh", "-c", fmt.Sprintf(`echo first line; until [ -e %[1]s/more ]; do sleep 0.1; done
echo second line; until [ -e %[1]s/flood ]; do sleep 0.1; done; seq 20000`, v.c.Path()))
	v.goTo("/apps/" + id + "/logs")
	v.awaitText(".log", "first line")
	v.run(`const text = document.querySelector(".log").firstChild; getSelection().setBaseAndExtent(text, 0, text, 5); return ""`)
	v.c.Write("more", "")
	v.awaitText(".log", "second line")
	v.require(`getSelection().toString() == "first"`)
	// The selected line leaves the part of the log that a page has.
	v.c.Write("flood", "")
	v.awaitText(".title .badge", "succeeded")
	v.find(".log.paused")
	v.require(`getSelection().toString() == "first"`)
	v.run(`getSelection().removeAllRanges(); return ""`)
	v.awaitText(".log", "19999 20000")
}

func showQueues(v visit) {
	holder := v.detachRun("--queue=prod", "--name=holder", "sleep", "600")
	v.c.AwaitApp(holder, "its container", func(app *heddlev1.Application) bool { return app.GetContainers() == 2 })
	held, other := v.detachRun("--queue=prod", "--name=held-back", "true"), v.detachRun("--queue=preprod", "true")
	v.goTo("/queues")
	v.awaitText(`[data-key="data.etl"]`, "25%80%") // its parent's ceiling
	v.awaitText("[data-key=prod]", "37.5%")
	v.awaitText("[data-key=preprod]", "0.5%")
	app := v.c.App(holder)
	for _, want := range []string{
		"user " + app.GetUser(), units.Bytes(app.GetHeld().GetMemoryBytes()).String(),
		"held-back waits: queue prod is at its limit of running applications, which is 1",
	} {
		v.awaitText("[data-key=prod] .user", want)
	}
	v.inspect("queues", "body")

	listed := func(queue string, ids ...string) {
		v.T.Helper()
		v.await(fmt.Sprintf(`document.querySelector("html:not(.fetching) [name=queue]")?.value == %q &&
			[...document.querySelectorAll("tbody tr")].map((row) => row.dataset.key).join(" ") == %q`, queue, strings.Join(ids, " ")))
	}
	v.click("[data-key=prod] a")
	listed("prod", held, holder)
	v.click("[name=queue] option:last-child")
	v.click(".search button")
	v.await(`location.search.includes("preprod")`)
	listed("preprod", other)
	v.call("POST", "/back", map[string]any{}, nil)
	listed("prod", held, holder)
	v.call("POST", "/forward", map[string]any{}, nil)
	listed("preprod", other)
	v.click("[name=queue] option") // Chosen, and not applied.
	v.call("POST", "/refresh", map[string]any{}, nil)
	listed("preprod", other)
}

func followAddresses(v visit) {
	id := v.detachRun("--name=linked", "true")
	for from, to := range map[string]string{
		"/signin?ticket=expired&app=" + id: "/apps/" + id, "/signin?ticket=expired": "/",
		"/cluster/apps": "/apps", "/cluster/app/" + id: "/apps/" + id, "/cluster/scheduler": "/queues", "/nodes/": "/nodes",
	} {
		v.goTo(from)
		v.require(fmt.Sprintf(`location.pathname == %q && !document.querySelector("#problem")`, to))
	}
	for _, path := range []string{"/apps/none", "/nodes/none", "/nothing"} {
		v.goTo(path)
		v.awaitText("h1", "Not Found")
	}
	v.inspect("error", "body")
}

// submitWaiting fills the listings with applications that wait for the node that is drained.
func submitWaiting(c *harness.Cluster) {
	c.MustRun("node", "label", "node-2", "gpu")
	var submitters errgroup.Group
	submitters.SetLimit(100)
	for i := range *waiting {
		submitters.Go(func() error {
			_, err := c.Client.Submit(c.T.Context(), &heddlev1.ApplicationSpec{
				Name: fmt.Sprint("training-", i), Queue: "data.adhoc", NodeLabel: "gpu", Master: &heddlev1.Launch{Command: []string{"true"}},
				MasterResources: units.Resources(128*units.MiB, 0), LargestContainer: units.Resources(units.GiB, units.CPU),
			})
			return err
		})
	}
	must(c.T, submitters.Wait())
}

func showLongLists(v visit) {
	v.goTo("/nodes?q=node-2")
	v.awaitText(".pager", "1–1 of 1")
	v.click("tbody button")
	v.awaitText("tbody", "Return to service")
	v.require(`location.search == "?q=node-2" && document.querySelectorAll("tbody tr").length == 1`)
	v.c.AwaitIdle()
	submitWaiting(v.c)
	newest := v.detachRun("--name=newest", "sleep", "600")
	v.goTo("/")
	v.awaitText("#underway h2", fmt.Sprint("10 of ", *waiting+1))
	v.awaitText("#underway tbody tr:first-child:has(.running)", newest)
	v.awaitText("#nodes", "1 drained")
	v.goTo("/apps?queue=data")
	v.inspect("applications", "body")
	v.click("[rel=next]")
	v.await(fmt.Sprintf(`location.search.includes("queue=data") && document.querySelector("tbody")?.textContent.includes("training-") &&
		document.querySelectorAll("tbody tr").length == %d`, min(*waiting-50, 50)))
}
