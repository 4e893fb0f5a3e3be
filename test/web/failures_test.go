//go:build integration

package web

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/resourcemanager"
)

func loseNode(v visit) {
	id := v.detachRun("sleep", "600")
	busy := v.c.AwaitApp(id, "its container", func(app *heddlev1.Application) bool { return app.GetContainers() == 2 }).GetMasterNode()
	v.goTo("/apps/" + id)
	v.click(`.facts a[href^="/nodes/"]`)
	v.awaitText("h1", busy+" running")
	v.awaitText("#containers", id)
	v.inspect("node", "body")
	v.c.MustRun("node", "drain", busy, "--deadline=2h")

	v.c.AddNode("node-4")
	v.goTo("/")
	v.awaitText("#out-of-service", "Deadline: in 1h5")
	v.awaitText("#nodes", "1 draining")
	v.c.Await("node-4 to join", func() bool { return len(v.c.Nodes()) == 4 })
	v.c.Kill("node-4")
	v.awaitText("#out-of-service tr:has(.lost)", "node-4")
	v.inspect("overview", "body")
	v.click("#nodes .lost")
	v.awaitText("tbody .actions", "Drain Remove")
	v.goTo("/nodes")
	v.inspect("nodes", "body")
	v.click("[data-key=node-4] button")
	v.awaitText("[data-key=node-4]", "drained")
	v.click("[data-key=node-4] a")
	v.click("button.bad")
	v.await(`location.pathname == "/nodes" && document.querySelectorAll("tbody tr").length == 3`)
	v.c.MustRun("node", "return", busy)
}

func loseResourceManagers(v visit) {
	c := v.c
	// The overview carries on through an election.
	v.goTo("/")
	leader := c.Leader()
	c.Kill(leader)
	v.awaitText(fmt.Sprintf("html:not(.stale) #raft [data-key=%s]", leader), "unreachable")
	c.Restart(leader)
	v.await(`document.querySelectorAll("html:not(.stale) #raft .badge:not(.failed)").length == 3`)

	// A page that the leader serves moves to another, as it was.
	v.rm = c.Leader()
	v.open(v.link())
	v.awaitText("h1", "Overview")
	v.open(v.run("return location.origin") + "/nodes?q=node")
	v.find("tbody")
	v.resizeTo(phone, 400)
	v.run(`scrollTo(0, 300); return ""`)
	c.Kill(v.rm)
	const sameView = `location.href == location.origin + "/nodes?q=node" && Math.abs(scrollY - 300) < 2 && document.querySelector("tbody a")`
	v.await(fmt.Sprintf(`document.querySelector("html:not(.stale, .fetching) #signout") && !signout.textContent.includes(%q)`, v.rm))
	v.require(sameView)

	serving, third := v.run("return stale.dataset.self"), ""
	for _, name := range []string{"rm-1", "rm-2", "rm-3"} {
		if name != serving && name != v.rm {
			third = name
		}
	}
	const plainlyStale = `stale.offsetHeight > 0 && stale.getBoundingClientRect().top == 0 &&
		getComputedStyle(document.querySelector("main")).opacity < 0.6`
	c.Kill(third)
	v.awaitText(".stale #stale", serving+" finds no leader")
	v.require(plainlyStale + ` && scrollY > 0 && document.querySelector("tbody a")`)
	token := v.run("return localStorage.getItem('heddle-session')")
	if page := get(v.run("return location.href"), token); !strings.Contains(page, "a majority of them is down") ||
		strings.Contains(page, "connection") {
		v.T.Errorf("with no quorum, the page is %s", page)
	}
	c.Kill(serving)
	v.awaitText(".stale #stale", serving+" does not answer")
	v.require(plainlyStale + ` && document.querySelector("#stale a").href.endsWith("/nodes?q=node")`)
	v.inspect("stale", "body")

	c.Restart(v.rm)
	c.Restart(third)
	v.await(`document.querySelector("html:not(.stale, .fetching) tbody a") && location.search == "?q=node"`)
}

func trustCertificate(v visit) {
	c := v.c
	for _, name := range []string{"rm-1", "rm-2", "rm-3"} {
		c.Kill(name)
		config, err := resourcemanager.LoadConfig(c.ConfigFile(name))
		must(v.T, err)
		config.HTTP.Plaintext = false
		for i, member := range config.ResourceManagers {
			config.ResourceManagers[i].HTTPURL = strings.Replace(member.HTTPURL, "http:", "https:", 1)
		}
		must(v.T, configfile.Save(c.ConfigFile(name), config))
	}
	for _, name := range []string{"rm-1", "rm-2", "rm-3"} {
		c.Restart(name)
	}
	c.Await("every ResourceManager", func() bool {
		return !slices.ContainsFunc(c.Status().GetResourceManagers(), func(m *heddlev1.ResourceManager) bool { return !m.GetReachable() })
	})
	v.run(`location.assign(arguments[0]); return ""`, v.link())
	v.awaitText("#error-code", "ERR_CERT_AUTHORITY_INVALID")

	home := c.Path("trusting")
	must(v.T, os.MkdirAll(home+"/.pki/nssdb", 0o700))
	certutil, database := c.WithBinary("certutil"), "sql:"+home+"/.pki/nssdb"
	certutil.MustRun("-d", database, "-N", "--empty-password")
	certutil.MustRun("-d", database, "-A", "-t", "C,,", "-n", "heddle", "-i", c.Write("heddle.crt", c.MustRun("ui", "--certificate").Stdout))
	trusting := startBrowser(c.WithEnv("HOME=" + home))
	trusting.open(v.link())
	trusting.awaitText("#signout", "on "+v.rm)
	c.Kill(v.rm)
	trusting.await(fmt.Sprintf(`location.protocol == "https:" && document.querySelector("#raft") && !signout.textContent.includes(%q)`, v.rm))
}
