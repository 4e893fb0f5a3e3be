package nodemanager_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
)

func TestExits(t *testing.T) {
	r := startRig(t)
	failed := r.launch(r.sh(`echo out; printf 'bo\377om' >&2; exit 3`))
	exit := r.wantExit(failed, exited, 3, "status 3", "bo\uFFFDom")
	r.wantExit(r.launch(r.sh(`kill -ABRT $$`)), exited, 128+6, "SIGABRT")
	r.wantExit(r.launch(r.sh(`kill -KILL $$`)), lost, 128+9, "SIGKILL", "did not send")

	kept, err := r.as(appA).GetExit(r.Context(), &heddlev1.GetExitRequest{ContainerId: failed.GetId()})
	if err != nil || !proto.Equal(kept, exit) {
		t.Errorf("GetExit gave %v and %v, want %v", kept, err, exit)
	}
	_, err = r.as(appB).GetExit(r.Context(), &heddlev1.GetExitRequest{ContainerId: failed.GetId()})
	wantCode(t, "another application's exit", err, codes.NotFound)
}

func TestBadLaunchesNameTheirCause(t *testing.T) {
	r := startRig(t)
	script := func(content string) *heddlev1.Launch {
		return &heddlev1.Launch{Command: []string{"run.sh"}, Files: []*heddlev1.File{r.ship("run.sh", content)}}
	}
	for want, launch := range map[string]*heddlev1.Launch{
		"nor on the PATH":             {Command: []string{"no-such-program"}},
		`"run.sh": its #! line ends`:  script("#!/bin/sh\r\ntrue\r\n"),
		"interpreter /no/python9,":    script("#!/no/python9\n"),
		"does not start with a #! li": script("echo hello\n"),
	} {
		r.wantExit(r.launch(launch), badLaunch, 127, want)
	}
	for want, launch := range map[string]*heddlev1.Launch{
		"no command":               {},
		"cannot be a variable":     {Command: []string{"true"}, Environment: map[string]string{"A=B": ""}},
		"inside the working direc": r.sh("true", r.ship("../up", "x")),
		"was not uploaded":         r.sh("true", &heddlev1.File{Name: "f", Digest: strings.Repeat("0", 64)}),
	} {
		r.wantExit(r.launch(launch), badLaunch, 0, want)
	}
}

func TestArgumentsAndEnvironment(t *testing.T) {
	r := newRig(t)
	r.config.Environment = map[string]string{"TZ": "Asia/Tokyo", "SITE": "node", "BOTH": "node"}
	r.run()
	r.join()
	lines := strings.Split(strings.TrimSpace(r.output(&heddlev1.Launch{
		Command: []string{"env"}, Environment: map[string]string{"BOTH": "a launch's $value", "HEDDLE_CONTAINER": "forged"},
	})), "\n")
	var names []string
	for _, line := range lines {
		name, _, _ := strings.Cut(line, "=")
		names = append(names, name)
	}
	want := strings.Fields("BOTH CUDA_VISIBLE_DEVICES HADOOP_USER_NAME HEDDLE_CONTAINER HEDDLE_LOG_DIR " +
		"HOME LANG LOGNAME PATH PWD SITE TMPDIR TZ USER")
	if !slices.Equal(names, want) {
		t.Errorf("the variables are %v, want %v", names, want)
	}
	wantWords(t, strings.Join(lines, "\n"), "BOTH=a launch's $value", "SITE=node",
		"TZ=Asia/Tokyo", "USER=ada", "HEDDLE_CONTAINER="+r.dir, "TMPDIR="+r.dir)

	if got := r.output(&heddlev1.Launch{Command: []string{"printf", "[%s]", "a b", "", "*;$x"}}); got != "[a b][][*;$x]" {
		t.Errorf("the arguments came as %s", got)
	}
}

func TestAPodsRoleGoesOnlyToJobsThatAskOnNodesThatShare(t *testing.T) {
	t.Setenv("AWS_ROLE_ARN", "the-role")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "the-secret")
	for _, shared := range []bool{false, true} {
		r := newRig(struct{ testing.TB }{t}) // which is not parallel, as Setenv demands
		r.config.ShareCloudRole = shared
		r.run()
		r.join()
		for _, source := range []string{"", "instance"} {
			got := r.output(&heddlev1.Launch{Command: []string{"env"}, Environment: map[string]string{"HEDDLE_S3_CREDENTIALS": source}})
			if strings.Contains(got, "the-role") != (shared && source != "") || strings.Contains(got, "the-secret") {
				t.Errorf("shared: %t, source %q:\n%s", shared, source, got)
			}
		}
	}
}

func TestMasterStartsWithoutATokenAndKnowsItsContext(t *testing.T) {
	r := startRig(t)
	grant := r.Grant(appA, units.GiB)
	orders := &heddlev1.NodeOrders{Assigned: []*heddlev1.Assignment{{
		Container: grant, Credentials: []byte("secret"), Launch: r.sh(`echo once >> "$T/runs"; cat "$HEDDLE_CONTAINER"`),
	}}}
	r.Send(orders)
	r.wantExit(grant, exited, 0)
	r.Send(orders)
	if runs := r.output(r.sh(`cat "$T/runs"`)); runs != "once\n" {
		t.Errorf("the runs were %q", runs)
	}
	served := r.path("disk-1", "heddle-node-1", "apps", appA, "served")
	got, want := new(heddlev1.ContainerContext), &heddlev1.ContainerContext{
		Container: grant, ResourceManagers: []string{r.Address},
		Credentials: []byte("secret"), ServedDir: served, AllServedDirs: []string{served},
		ListenHost: "127.0.0.1", LogDir: filepath.Join(served, "..", "1", "logs"),
	}
	r.must(proto.Unmarshal([]byte(r.log(grant, heddlev1.LogStream_LOG_STREAM_STDOUT)), got))
	if !proto.Equal(got, want) {
		t.Errorf("got the context %v, want %v", got, want)
	}
}

func TestTokens(t *testing.T) {
	r := startRig(t)
	launch := r.sh(`echo once >> "$T/runs"`)
	grant, takenBack := r.Grant(appA, units.GiB), r.Grant(appA, units.GiB)
	r.Assign(grant, takenBack)
	r.Revoke(takenBack)
	r.wantExit(takenBack, revoked, 0, "before it started")
	wantCode(t, "a revoked grant", r.start(takenBack, launch), codes.FailedPrecondition)
	wantCode(t, "a grant that was never pushed", r.start(r.Grant(appA, units.GiB), launch), codes.FailedPrecondition)

	resized := proto.CloneOf(grant)
	resized.Resources.MemoryBytes *= 2
	wantCode(t, "a token for another size", r.start(resized, launch), codes.PermissionDenied)
	_, err := r.as(appA).StartContainer(r.Context(), &heddlev1.StartContainerRequest{Token: []byte("token"), Launch: launch})
	wantCode(t, "no token at all", err, codes.PermissionDenied)
	for what, key := range map[string]identity.TokenKey{
		"another cluster": identitytest.New(t).TokenKey(nodeName), "another node": r.ca.TokenKey("node-2"), "nobody": nil,
	} {
		_, err := r.as(appA).StartContainer(r.Context(), &heddlev1.StartContainerRequest{Token: key.Sign(grant), Launch: launch})
		wantCode(t, "a token forged with the key of "+what, err, codes.PermissionDenied)
	}
	for _, caller := range []identity.Identity{
		{Role: identity.Application, Name: appB, Attempt: 1},
		{Role: identity.Application, Name: appA, Attempt: 2},
		{Role: identity.ResourceManager, Name: appA},
	} {
		_, err := r.dial(caller).StartContainer(r.Context(), &heddlev1.StartContainerRequest{Token: r.Token(grant), Launch: launch})
		wantCode(t, fmt.Sprintf("a token shown by %#v", caller), err, codes.PermissionDenied)
	}

	r.must(r.start(grant, launch))
	wantCode(t, "a second use", r.start(grant, launch), codes.AlreadyExists)
	r.wantExit(grant, exited, 0)
	r.stop()
	r.run()
	r.join(grant)
	wantCode(t, "a second use after a restart", r.start(grant, launch), codes.AlreadyExists)
	if runs := r.output(r.sh(`cat "$T/runs"`)); runs != "once\n" {
		t.Errorf("the runs were %q", runs)
	}
}

func TestPortsAreOnlyForAContainerThatWaitsToStart(t *testing.T) {
	r := startRig(t)
	grant := r.Grant(appA, units.GiB)
	reserve := func(application string) error {
		_, err := r.as(application).ReservePorts(r.Context(), &heddlev1.ReservePortsRequest{ContainerId: grant.GetId(), Count: 1})
		return err
	}
	r.Assign(grant)
	r.must(reserve(appA))
	wantCode(t, "ports for another's container", reserve(appB), codes.PermissionDenied)
	r.Revoke(grant)
	r.wantExit(grant, revoked, 0)
	wantCode(t, "ports for a container that has ended", reserve(appA), codes.FailedPrecondition)
}

func TestAnApplicationMayAskWhetherItsContainerHasStarted(t *testing.T) {
	r := startRig(t)
	grant := r.Grant(appA, units.GiB)
	request := &heddlev1.HasStartedRequest{ContainerId: grant.GetId()}
	r.Assign(grant)
	before, err := r.as(appA).HasStarted(r.Context(), request)
	r.must(err)
	r.must(r.start(grant, r.sh("true")))
	after, err := r.as(appA).HasStarted(r.Context(), request)
	r.must(err)
	if before.GetStarted() || !after.GetStarted() {
		t.Errorf("it had started: %t before its start, and %t after", before.GetStarted(), after.GetStarted())
	}
	_, err = r.as(appB).HasStarted(r.Context(), request)
	wantCode(t, "another's container", err, codes.PermissionDenied)
}

func TestTokenMayOvertakeItsGrant(t *testing.T) {
	r := newRig(t)
	r.run()
	r.hello = r.Accept()
	grant := r.Grant(appA, units.GiB)
	wantCode(t, "a token before any welcome", r.start(grant, r.sh("true")), codes.Unavailable)

	r.Welcome()
	node, request, answer := r.as(appA), &heddlev1.StartContainerRequest{Token: r.Token(grant), Launch: r.sh("true")}, make(chan error)
	go func() {
		_, err := node.StartContainer(r.Context(), request)
		answer <- err
	}()
	// Two round trips on its connection give the token its head start.
	for range 2 {
		_, err := node.GetExit(r.Context(), &heddlev1.GetExitRequest{ContainerId: grant.GetId()})
		wantCode(t, "the exit of an unknown container", err, codes.NotFound)
	}
	r.Assign(grant)
	r.must(<-answer)
	r.wantExit(grant, exited, 0)
}

func TestRevokedContainerGetsItsGraceAndNoMore(t *testing.T) {
	r := newRig(t)
	r.config.StopGrace = patience
	r.run()
	r.join()
	polite := r.launch(r.sh(`trap 'echo farewell >&2; exit 7' TERM; echo $$ > "$T/polite"; await never`))
	r.pid("polite")
	r.Revoke(polite)
	r.wantExit(polite, revoked, 7, "farewell")

	r.stop()
	r.config.StopGrace = 50 * time.Millisecond
	r.run()
	r.join()
	deaf := r.launch(r.sh(`trap '' TERM; sleep 600 & echo $! > "$T/child"; wait`))
	child := r.pid("child")
	r.Revoke(deaf)
	r.wantExit(deaf, revoked, 128+9)
	r.wantDead(child)
}

func TestLogsKeepTheirTailAndReachTheStore(t *testing.T) {
	r := newRig(t)
	r.config.LogLimit = 64 * units.KiB
	r.run()
	r.join()
	grant := r.launch(r.sh(`head -c 20000000 /dev/zero >&2; printf 'the end' >&2; echo short; await go`))
	r.eventually("the running container's log shows", func() bool { return r.log(grant, heddlev1.LogStream_LOG_STREAM_STDOUT) == "short\n" })
	r.touch("go")
	r.wantExit(grant, exited, 0, "the end")

	want := fmt.Sprintf("[heddle: the first %d bytes of this log were not kept]\n%sthe end", 20000007-64<<10, make([]byte, 64<<10-7))
	if got := r.log(grant, heddlev1.LogStream_LOG_STREAM_STDERR); got != want {
		t.Errorf("the log has %d bytes and starts %.80q", len(got), got)
	}
	if files := r.glob("state/containers/1/stderr*"); len(files) != 2 {
		t.Errorf("the log is kept as %v", files)
	}
	r.eventually("the log is in the store", func() bool {
		stored, _ := os.ReadFile(r.path("store", "logs", appA, "1_node-1.stderr"))
		return string(stored) == want
	})
}

func TestLogsWaitForAStoreThatIsDown(t *testing.T) {
	r := startRig(t)
	r.must(os.Rename(r.path("store"), r.path("away")))
	grant := r.launch(r.sh("echo kept"))
	r.wantExit(grant, exited, 0)
	r.Send(&heddlev1.NodeOrders{EndedApplications: []string{appA}})
	r.eventually("the files are gone", func() bool { return len(r.glob("disk-1/*/apps/*")) == 0 })
	if got := r.log(grant, heddlev1.LogStream_LOG_STREAM_STDOUT); got != "kept\n" {
		t.Errorf("the node has the log as %q", got)
	}
	r.must(os.Rename(r.path("away"), r.path("store")))
	r.eventually("the log has moved", func() bool {
		return len(r.glob("store/logs/*/*.stdout")) == 1 && len(r.glob("state/containers/*")) == 0
	})
}

func TestApplicationIsClearedAwayAfterItsLastContainer(t *testing.T) {
	r := startRig(t)
	r.must(os.MkdirAll(r.path("disk-1", "apps", appA), 0o700))
	r.output(r.sh(`mkdir -p closed/in; chmod 0 closed/in closed; echo data > $SERVED/f`))
	r.eventually("the container's own files are gone", func() bool { return len(r.glob("disk-1/*/apps/*/1")) == 0 })

	last := r.launch(r.sh(`await go; cat $SERVED/f`))
	r.Send(&heddlev1.NodeOrders{EndedApplications: []string{appA}})
	r.touch("go")
	r.wantExit(last, exited, 0)
	r.eventually("all is gone", func() bool { return len(r.glob("disk-1/*/apps/*"))+len(r.glob("state/containers/*")) == 0 })
	if len(r.glob("disk-1/apps/*")) != 1 {
		t.Error("a directory that the node did not make is gone")
	}
}
