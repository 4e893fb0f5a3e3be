//go:build integration

// Package web tests what ResourceManagers serve over HTTP with its real clients.
package web

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// send returns the status zero if nothing answers.
func send(method, url string, headers ...string) (code int, body string) {
	request, err := http.NewRequest(method, url, nil)
	if err != nil {
		return 0, ""
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func get(url, token string) string {
	_, body := send("GET", url, "Authorization", "Bearer "+token)
	return body
}

func follower(c *harness.Cluster) *heddlev1.ResourceManager {
	status := c.Status()
	if members := status.GetResourceManagers(); members[0].GetName() == status.GetLeader() {
		return members[1]
	}
	return status.GetResourceManagers()[0]
}

const queueTree = `queues:
  - name: default
  - name: data
    guarantee: 50%
    ceiling: 80%
    admins: [steward]
    queues: [{name: etl, guarantee: 25%}, {name: adhoc, guarantee: 10%}]
  - {name: prod, guarantee: 37.5%, maxRunning: 1}
  - {name: preprod, guarantee: 0.5%}
`

func startEndless(c *harness.Cluster, name string) string {
	c.Write("line", "one\n")
	id := c.Detach("mr", "streaming", "-input", "line", "-output", "never", "-mapper", "sleep 600", "--name", name, "--queue=data.etl")
	c.AwaitApp(id, "a task", func(app *heddlev1.Application) bool { return app.GetContainers() > 1 })
	return id
}

// tokenOf makes a user who is no admin.
func tokenOf(c *harness.Cluster, user string) string {
	authority, err := identity.LoadAuthority(filepath.Join(c.DevDir, "authority.pem"))
	must(c.T, err)
	credentials, err := authority.Issue(identity.Identity{Role: identity.User, Name: user}, time.Hour)
	must(c.T, err)
	config, err := api.LoadClientConfig(c.ClientFile())
	must(c.T, err)
	config.Credentials = c.Write(user+".pem", string(credentials))
	must(c.T, configfile.Save(c.Path(user+".yaml"), config))
	return strings.TrimSpace(c.MustRun("token", "--cluster", user+".yaml").Stdout)
}

func TestRESTAPI(t *testing.T) {
	t.Parallel()
	python, err := peers.InstallYARNClient(t.Context())
	must(t, err)
	c := harness.New(t).StartDev(harness.DevOptions{})
	c.MustRun("queue", "apply", c.Write("queues.yaml", queueTree))
	site, id := c.Status().GetResourceManagers()[0].GetHttpUrl(), startEndless(c, "nightly")
	token := strings.TrimSpace(c.MustRun("token").Stdout)
	expect := func(want int, method, path string, headers ...string) {
		t.Helper()
		if code, body := send(method, site+path, headers...); code != want {
			t.Errorf("%s %s gave %d, not %d: %s", method, path, code, want, body)
		}
	}
	for _, path := range []string{"/", "/apps/" + id + "/logs", "/ws/v1/cluster/apps", "/prometheus/nodes", "/signin?ticket=" + token} {
		expect(http.StatusUnauthorized, "GET", path)
		expect(http.StatusUnauthorized, "GET", path, "Authorization", "Bearer x"+token)
	}
	expect(http.StatusForbidden, "POST", "/apps/"+id+"/kill", "Authorization", "Bearer "+token, "Sec-Fetch-Site", "cross-site")
	expect(http.StatusBadRequest, "PUT", "/ws/v1/cluster/apps/"+id+"/state", "Authorization", "Bearer "+token)
	expect(http.StatusNotFound, "GET", "/ws/v1/cluster/apps/none", "Authorization", "Bearer "+token)
	if targets := get(site+"/prometheus/nodes", token); !strings.Contains(targets, `"node":"node-1"`) {
		t.Errorf("the targets are %s", targets)
	}

	stranger := tokenOf(c, "stranger")
	for path, button := range map[string]string{"/apps/" + id: `id="kill"`, "/nodes": ">Drain<"} {
		if seen := get(site+path, stranger); !strings.Contains(seen, "node-1") ||
			strings.Contains(seen, button) || !strings.Contains(get(site+path, token), button) {
			t.Errorf("%s should have %s for an admin alone, and a stranger sees %s", path, button, seen)
		}
	}
	expect(http.StatusForbidden, "POST", "/apps/"+id+"/kill", "Authorization", "Bearer "+stranger)
	if seen := get(site+"/apps/"+id, tokenOf(c, "steward")); !strings.Contains(seen, `id="kill"`) {
		t.Errorf("the admin of its queue sees %s", seen)
	}
	for query, want := range map[string]bool{
		"queue=data.etl": true, "queue=root.data.etl": true, "queue=default": false, "name=nightly": true, "name=nightly,x": false,
	} {
		if listed := get(site+"/ws/v1/cluster/apps?"+query, token); strings.Contains(listed, id) != want {
			t.Errorf("%s lists %s", query, listed)
		}
	}
	for _, query := range []string{"limit=0", "states=ASLEEP"} {
		expect(http.StatusBadRequest, "GET", "/ws/v1/cluster/apps?"+query, "Authorization", "Bearer "+token)
	}

	script := filepath.Join(harness.Root(t), "test", "web", "testdata", "yarn_client.py")
	got := c.WithBinary(python).MustRun(script, site, c.Write("token", token), id).Stdout
	if want := "ACTIVE\n1\nRUNNING\nTrue\nnightly\n1 True True\n50 25 50 200 2\nKILLED\n"; got != want {
		t.Errorf("the client printed %q, not %q", got, want)
	}

	detachRun := func(args ...string) string {
		return strings.TrimSpace(c.MustRun(append([]string{"run", "--detach", "--cpus=0.1", "--memory=64MiB"}, args...)...).Stdout)
	}
	c.Write("long", strings.Repeat("filler\n", 100_000)+"the end\n")
	for _, script := range []string{"cat long", "cat long; sleep 600"} { // From the store, and from the node.
		logs := site + "/apps/" + detachRun("--file=long", "sh", "-c", script) + "/logs"
		c.Await("the end of a log", func() bool { return strings.Contains(get(logs, token), "the end") })
		if seen := get(logs, token); !strings.Contains(seen, "The first 67") || strings.Contains(seen, "were not kept") {
			t.Errorf("the page of a long log is %s", seen)
		}
	}
	withFile := site + "/apps/" + detachRun("sh", "-c", `echo collected > "$HEDDLE_LOG_DIR/<b>.log"`) + "/logs"
	c.Await("a log file, by its name", func() bool { return strings.Contains(get(withFile, token), "file &lt;b&gt;.log</h2>") })

	crowded := site + "/ws/v1/cluster/apps/" + detachRun("--cpus=2", "true")
	c.Await("the reason for waiting", func() bool { return strings.Contains(get(crowded, token), `"diagnostics":"no node has room`) })
}
