//go:build integration

package web

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestASessionStaysWithTheResourceManagersAndEndsOnAll(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{ResourceManagers: 3})
	b, rm := startBrowser(c.Sandbox), follower(c)
	site := rm.GetHttpUrl()
	id := strings.TrimSpace(c.MustRun("run", "--detach", "sleep", "600").Stdout)
	newLink := func() string {
		return strings.TrimSpace(c.MustRun("ui", "--print", "--resourcemanager", rm.GetName()).Stdout)
	}
	link, otherLink := newLink(), newLink()
	b.open(link)
	b.awaitText("#raft", rm.GetName())
	token := b.run("return localStorage.getItem('heddle-session')")

	// This stands for a container's server: the same host, and another port.
	var mu sync.Mutex
	var seen []*http.Request
	neighbour := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, r.Clone(t.Context()))
		_, _ = io.WriteString(w, `<!doctype html><h1>Neighbour</h1><a href="`+site+`/apps/`+id+`">Back</a>`)
	}))
	defer neighbour.Close()
	b.run("document.querySelector('main').append(Object.assign(document.createElement('a'), {id: 'away', href: arguments[0]}));"+
		"away.click(); return ''", neighbour.URL)
	b.awaitText("h1", "Neighbour")
	if held := b.run("return document.cookie + location.hash + document.referrer + Object.values(localStorage).join()"); held != "" {
		t.Errorf("a page on another port can read %q", held)
	}
	mu.Lock()
	for _, request := range seen {
		var headers []string
		for name := range request.Header {
			headers = append(headers, name, request.Header.Get(name))
		}
		for _, path := range []string{"/", "/apps/" + id, "/ws/v1/cluster/apps"} {
			if code, _ := send("GET", site+path+"?"+request.URL.RawQuery, headers...); code != http.StatusUnauthorized {
				t.Errorf("what the browser sent to another port gets %d at %s: %v", code, path, headers)
			}
		}
	}
	mu.Unlock()

	b.click("a")
	b.awaitText("main", id)
	var tab struct{ Handle string }
	b.call("POST", "/window/new", map[string]any{"type": "tab"}, &tab)
	b.call("POST", "/window", map[string]any{"handle": tab.Handle}, nil)
	b.open(site + "/nodes")
	b.awaitText("tbody", "node-1")
	b.click("nav a")
	members := c.Status().GetResourceManagers()
	for _, member := range members {
		if member.GetName() != rm.GetName() {
			b.click(`#raft a[href="` + member.GetHttpUrl() + `"]`)
			b.awaitText("#signout", "on "+member.GetName())
		}
	}
	if address := b.run("return location.href"); strings.Contains(address, token) {
		t.Errorf("the address shows the token: %s", address)
	}

	b.click("#signout button")
	b.awaitText("h1", "Sign in")
	for _, member := range members {
		at := member.GetHttpUrl()
		for _, request := range [][2]string{
			{"GET", at + "/apps"}, {"GET", at + "/ws/v1/cluster/apps"}, {"POST", at + "/apps/" + id + "/kill"},
			{"GET", at + strings.TrimPrefix(link, site)},
		} {
			if code, _ := send(request[0], request[1], "Authorization", "Bearer "+token); code != http.StatusUnauthorized {
				t.Errorf("after signing out, %v gives %d", request, code)
			}
		}
	}
	b.open(site + "/apps") // This ResourceManager's storage still has the token.
	b.awaitText("#signin", "signed out")
	b.open(otherLink)
	b.awaitText("#raft", rm.GetName())
}
