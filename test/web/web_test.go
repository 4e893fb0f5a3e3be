//go:build integration

// Package web tests what ResourceManagers serve over HTTP with its real clients.
package web

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/base/units"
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
`

func startEndless(c *harness.Cluster, name string) string {
	c.Write("line", "one\n")
	id := c.Detach("mr", "streaming", "-input", "line", "-output", "never", "-mapper", "sleep 600", "--name", name, "--queue=data.etl")
	c.AwaitApp(id, "a task", func(app *heddlev1.Application) bool { return app.GetContainers() > 1 })
	return id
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

func TestPagesInABrowser(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{ResourceManagers: 3, Nodes: 3})
	c.MustRun("queue", "apply", c.Write("queues.yaml", queueTree))
	b, rm := startBrowser(c.Sandbox), follower(c)
	site := rm.GetHttpUrl()
	b.open(site)
	b.awaitText("h1", "Sign in")
	b.shoot("signin", "body")

	// The reducers wait at a gate, so the page must have followed the job to see its end.
	for i := range 24 {
		c.Write(fmt.Sprint("in/", i), strings.Repeat(fmt.Sprintf("key%d\t1\n", i), 2000+i*i*20))
	}
	mapper := c.Write("map.sh",
		fmt.Sprintf("sleep 0.$((4 + $$ %% 6)); mkdir %q 2>/dev/null && { echo '<b>bad</b> record' >&2; exit 3; }; cat", c.Path("failed")))
	reducer := c.Write("reduce.sh", fmt.Sprintf("until [ -e %q ]; do sleep 0.2; done; sleep 1; uniq -c", c.Path("gate")))
	const name = "<script>document.body.remove()</script>"
	id := c.Detach("mr", "streaming", "-input", "in", "-output", "out", "-mapper",
		"sh "+mapper, "-reducer", "sh "+reducer, "-numReduceTasks", "5", "--name", name)
	b.open(strings.TrimSpace(c.MustRun("ui", id, "--print", "--resourcemanager", rm.GetName()).Stdout))
	b.awaitText("#name", name)
	b.awaitText("#timeline", "running")
	b.shoot("running", "body")
	following := c.Start("app", "logs", id, "--failed", "-f")
	c.Write("gate", "")
	b.awaitText("h1 .badge", "succeeded")
	b.awaitText("#timeline", "reduce 4, attempt 1")
	b.awaitText("#counters", "Map input records")
	b.shoot("job", "body")
	b.shoot("timeline", "#timeline")
	b.click("#failures a")
	b.awaitText("main", "<b>bad</b> record")
	b.shoot("logs", "body")
	if logs := following.MustSucceed().Stdout; strings.Count(logs, "exited with status 3") != 1 {
		t.Errorf("following the failed containers gave:\n%s", logs)
	}

	followPipeline(c, b, site)

	endless := startEndless(c, "endless")
	b.open(site + "/nodes?q=node-2")
	b.awaitText(".pager", "1–1 of 1")
	b.click("tbody button")
	b.awaitText("tbody", "Return to service")
	b.shoot("nodes", "body")
	submitWaiting(c)
	b.open(site + "/queues")
	b.awaitText("tbody tr:has(.indent)", "etl")
	b.awaitText("tbody tr:has(.indent)", "80%") // its parent's ceiling
	b.shoot("queues", "body")
	b.open(site + "/apps")
	b.shoot("applications", "body")
	b.click("[rel=next]")
	b.awaitText(".pager", "51–")
	b.open(site + "/apps/none")
	b.awaitText("h1", "Not Found")
	b.shoot("error", "body")
	b.open(site + "/apps?q=script")
	b.awaitText("tbody", name)
	b.open(site)
	b.shoot("overview", "body")
	c.Kill(c.Leader())
	b.awaitText("#raft", "unreachable")

	b.open(site + "/apps/" + endless)
	b.click("#kill")
	b.awaitText("h1 .badge", "killed")
}

// followPipeline holds one branch at a gate, while the other ends.
func followPipeline(c *harness.Cluster, b *browser, site string) {
	id := c.Detach("mr", "pipeline", c.Write("report.yaml", fmt.Sprintf(`
output: report
stages:
  - {name: hits, input: in/1, reducer: uniq, reducers: 2, checkpoint: true}
  - {name: total, from: hits}
  - {name: named, input: in/2, from: hits, reducer: "sh -c 'until [ -e %s ]; do sleep 0.2; done; cat'"}
  - {name: top, from: [named, total]}
`, c.Path("pipeline-gate"))))
	b.open(site + "/apps/" + id)
	b.awaitText("#graph .running", "named/reduce")
	b.awaitText("#graph g.succeeded:nth-of-type(3)", "total/reduce")
	b.awaitText("#graph", "2 of 2 · checkpoint")
	b.shoot("pipeline-job", "body")
	b.shoot("pipeline", "#graph")
	c.Write("pipeline-gate", "")
	b.awaitText("#graph g.succeeded:last-of-type", "top/reduce")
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

	crowded := site + "/ws/v1/cluster/apps/" + detachRun("--cpus=2", "true")
	c.Await("the reason for waiting", func() bool { return strings.Contains(get(crowded, token), `"diagnostics":"no node has room`) })
}
