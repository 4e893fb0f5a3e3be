package nodemanager_test

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/yarn/yarnlaunch/nodetoken"
	"github.com/heddle/heddle/nodemanager"
	nodeyarn "github.com/heddle/heddle/nodemanager/yarn"
)

// unprepared is the status of a launcher that has failed.
const unprepared = 125

// A yarnRig plays a Java ApplicationMaster, and the one in Go that makes its tokens.
type yarnRig struct {
	*rig
	shufflePort uint32
}

func startYARN(r *rig) *yarnRig {
	r.must(os.MkdirAll(r.path("site"), 0o755))
	r.config.YARN = nodemanager.YARNConfig{Listen: "127.0.0.1:0", JavaHome: r.dir, HadoopHome: r.dir, HadoopConfDir: r.path("site")}
	r.run()
	r.join()
	return &yarnRig{rig: r}
}

func (r *yarnRig) grantTo(user, application string) *heddlev1.Grant {
	c := r.Grant(application, units.GiB)
	c.User, c.Node.Fronts = user, r.hello.GetFronts()
	r.Assign(c)
	return &heddlev1.Grant{Container: c, Token: r.Token(c)}
}

func nodeToken(grant *heddlev1.Grant) token.Token {
	return nodetoken.ForNode(grant, grant.GetContainer().GetAttempt(), time.Now().Add(nodetoken.Lifetime))
}

func idOf(grant *heddlev1.Grant) *yarnpb.ContainerId {
	c := grant.GetContainer()
	return yarn.ContainerProto(c.GetApplicationId(), c.GetAttempt(), c.GetId())
}

func (r *yarnRig) call(login token.Token, method string, request, response proto.Message) error {
	credentials := ipc.Credentials{Token: &login, Protections: []sasl.Protection{sasl.Privacy}}
	client := ipc.NewClient(yarn.ContainerProtocol, []string{r.hello.GetFronts()[yarn.Front]}, credentials, patience)
	defer client.Close()
	return client.Call(r.Context(), method, request, response)
}

func firstFailure(err error, failures []*yarnpb.ContainerExceptionMap) error {
	if err == nil && len(failures) > 0 {
		return ipc.Errorf(failures[0].GetException().GetClassName(), "%s", failures[0].GetException().GetMessage())
	}
	return err
}

func (r *yarnRig) startWith(login, container token.Token, launch *yarnpb.ContainerLaunchContext) error {
	var response yarnpb.StartContainersResponse
	err := r.call(login, "startContainers", &yarnpb.StartContainersRequest{
		StartContainerRequest: []*yarnpb.StartContainerRequest{{ContainerToken: container.Proto(), ContainerLaunchContext: launch}},
	}, &response)
	for _, service := range response.GetServicesMetaData() {
		r.shufflePort = binary.BigEndian.Uint32(service.GetValue())
	}
	return firstFailure(err, response.GetFailedRequests())
}

func (r *yarnRig) startAs(user, application string, launch *yarnpb.ContainerLaunchContext) *heddlev1.Grant {
	r.Helper()
	grant := r.grantTo(user, application)
	r.must(r.startWith(nodeToken(grant), nodetoken.ForContainer(grant), launch))
	return grant
}

func (r *yarnRig) stopWith(login token.Token, grant *heddlev1.Grant) error {
	var response yarnpb.StopContainersResponse
	err := r.call(login, "stopContainers", &yarnpb.StopContainersRequest{ContainerId: []*yarnpb.ContainerId{idOf(grant)}}, &response)
	return firstFailure(err, response.GetFailedRequests())
}

func (r *yarnRig) statusWith(login token.Token, grant *heddlev1.Grant) (*yarnpb.ContainerStatus, error) {
	var response yarnpb.GetContainerStatusesResponse
	request := &yarnpb.GetContainerStatusesRequest{ContainerId: []*yarnpb.ContainerId{idOf(grant)}}
	err := r.call(login, "getContainerStatuses", request, &response)
	if err := firstFailure(err, response.GetFailedRequests()); err != nil {
		return nil, err
	}
	return response.GetStatus()[0], nil
}

// script runs a file of shell commands, in which $T is the test's directory and "await NAME" waits for a file there.
func (r *yarnRig) script(text string, resources ...*yarnpb.StringLocalResourceMap) *yarnpb.ContainerLaunchContext {
	file, err := os.CreateTemp(r.dir, "script")
	r.must(err)
	_, err = file.WriteString(`await() { until [ -e "$T/$1" ]; do sleep 0.02; done; }; ` + text)
	r.must(errors.Join(err, file.Chmod(0o644), file.Close()))
	return &yarnpb.ContainerLaunchContext{
		Command: []string{"sh", file.Name(), "2><LOG_DIR>/stderr"}, LocalResources: resources,
		Environment: []*yarnpb.StringStringMap{{Key: new("T"), Value: new(r.dir)}},
	}
}

func (r *yarnRig) resource(name, content string, mode os.FileMode) *yarnpb.StringLocalResourceMap {
	path := r.path(name)
	r.must(errors.Join(os.WriteFile(path, []byte(content), mode), os.Chmod(path, mode)))
	info, err := os.Stat(path)
	r.must(err)
	return &yarnpb.StringLocalResourceMap{Key: &name, Value: &yarnpb.LocalResource{
		Resource: &yarnpb.URL{Scheme: new("file"), Port: new(int32(-1)), File: &path}, Size: new(info.Size()),
		Timestamp: new(info.ModTime().UnixMilli()), Type: yarnpb.LocalResourceType_FILE.Enum(),
		Visibility: yarnpb.LocalResourceVisibility_PUBLIC.Enum(),
	}}
}

func (r *yarnRig) stdout(grant *heddlev1.Grant) string {
	r.Helper()
	r.wantExit(grant.GetContainer(), exited, 0)
	return strings.TrimSpace(r.log(grant.GetContainer(), heddlev1.LogStream_LOG_STREAM_STDOUT))
}

func wantException(t *testing.T, what string, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("%s: got no error", what)
		return
	}
	wantWords(t, what+": "+err.Error(), words...)
}

func TestAYARNContainerRunsAsOnYARN(t *testing.T) {
	base := newRig(t)
	base.config.WorkDirs = []string{base.path("disk-1"), base.path("disk-2")}
	r := startYARN(base)
	grant := r.startAs("ada", appA, r.script(`
		echo $CONTAINER_ID $NM_HOST:$NM_PORT $USER $JAVA_HOME $HADOOP_MAPRED_HOME $NM_AUX_SERVICE_mapreduce_shuffle
		cat data; test -f $LOG_DIRS/stderr || exit 2
		for dir in $(echo $LOCAL_DIRS | tr , ' '); do test -w $dir && echo writable; done; env | grep -c HEDDLE_`,
		r.resource("data", "fetched\n", 0o644)))
	want := fmt.Sprintf("container_1_0001_01_000001 %s ada %s %[2]s %s\nfetched\nwritable\nwritable\n1", r.hello.GetFronts()[yarn.Front],
		r.dir, base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, r.shufflePort)))
	if got := r.stdout(grant); got != want {
		t.Errorf("got %q, want %q", got, want)
	}

	failed := r.startAs("ada", appA, r.script(`echo no such class >&2; exit 7`))
	r.wantExit(failed.GetContainer(), exited, 7, "no such class")
	unparsed := r.startAs("ada", appA, &yarnpb.ContainerLaunchContext{Command: []string{"echo", "("}})
	r.wantExit(unparsed.GetContainer(), exited, 2, "syntax error")
	missing := r.resource("missing", "", 0o644)
	r.must(os.Remove(r.path("missing")))
	r.wantExit(r.startAs("ada", appA, r.script(``, missing)).GetContainer(), exited, unprepared,
		"fetch file:"+r.path("missing"), "no such file")
	hungry := r.Grant(appA, 128*units.MiB)
	r.Assign(hungry)
	grant = &heddlev1.Grant{Container: hungry, Token: r.Token(hungry)}
	r.must(r.startWith(nodeToken(grant), nodetoken.ForContainer(grant), r.script(r.self()+" touch never")))
	r.wantExit(hungry, outOfMemory, 137)
}

func TestAMasterStopsAYARNContainerWithGrace(t *testing.T) {
	base := newRig(t)
	base.config.StopGrace = patience
	r := startYARN(base)
	launch := r.script(`trap 'await go-on; echo cleaned up; exit' TERM; echo $$ >>$T/pid; while :; do sleep 0.02; done`)
	grant := r.startAs("ada", appA, launch)
	r.must(r.startWith(nodeToken(grant), nodetoken.ForContainer(grant), launch)) // as after a broken connection
	r.pid("pid")
	r.must(r.stopWith(nodeToken(grant), grant))
	if got, err := r.statusWith(nodeToken(grant), grant); err != nil || got.GetState() != yarnpb.ContainerState_C_RUNNING {
		t.Errorf("during its grace: got %v, %v", got, err)
	}
	r.touch("go-on")
	r.wantExit(grant.GetContainer(), heddlev1.ExitCause_EXIT_CAUSE_STOPPED, 143)
	if got := r.log(grant.GetContainer(), heddlev1.LogStream_LOG_STREAM_STDOUT); got != "cleaned up\n" {
		t.Errorf("it printed %q", got)
	}
	got, err := r.statusWith(nodeToken(grant), grant)
	if err != nil || got.GetState() != yarnpb.ContainerState_C_COMPLETE || got.GetExitStatus() != yarn.ExitKilledByMaster {
		t.Errorf("after its end: got %v, %v", got, err)
	}
	r.must(r.stopWith(nodeToken(grant), grant))
}

func TestTheContainerProtocolTakesOnlyALiveAttemptsTokens(t *testing.T) {
	r := startYARN(newRig(t))
	running := r.startAs("ada", appA, r.script(`touch $T/running; await never`))
	waiting, others := r.grantTo("ada", appA), r.grantTo("grace", appB)
	changed := func(change func(*heddlev1.Grant)) *heddlev1.Grant {
		grant := proto.CloneOf(waiting)
		change(grant)
		return grant
	}
	signed := func(key []byte, incarnation uint64) token.Token {
		return nodeToken(changed(func(g *heddlev1.Grant) {
			g.Container.Node.Incarnation = incarnation
			g.Token = identity.TokenKey(key).Sign(g.GetContainer())
		}))
	}
	wrongPassword, prolonged := nodeToken(waiting), nodetoken.ForNode(waiting, 1, time.Now().Add(-time.Minute))
	wrongPassword.Password[0]++
	prolonged.Identifier = nodeToken(waiting).Identifier
	r.eventually("the container runs", func() bool { return len(r.glob("running")) > 0 })
	refuseAll := func(what string, login token.Token, words ...string) {
		t.Helper()
		_, err := r.statusWith(login, running)
		wantException(t, what, err, words...)
		wantException(t, what, r.stopWith(login, running), words...)
		wantException(t, what, r.startWith(login, nodetoken.ForContainer(waiting), r.script(`touch $T/started`)), words...)
	}
	refuseAll("a wrong password", wrongPassword, "not accepted")
	refuseAll("a prolonged token", prolonged, "not accepted")
	refuseAll("a container's token", nodetoken.ForContainer(waiting), "not accepted")
	refuseAll("an expired token", nodetoken.ForNode(waiting, 1, time.Now().Add(-time.Minute)), "expired")
	refuseAll("another node's token", signed(r.ca.TokenKey("node-2"), r.Incarnation), "not one of this node's")
	refuseAll("a token of the node's earlier life", signed(r.ca.TokenKey(nodeName), r.Incarnation-1), "not one of this node's")
	refuseAll("another application's token", nodeToken(others), yarn.InvalidContainer)
	for what, shown := range map[string]token.Token{
		"a node token for a container's": nodeToken(waiting),
		"a container made larger":        nodetoken.ForContainer(changed(func(g *heddlev1.Grant) { g.Container.Resources.MemoryBytes *= 2 })),
		"another user's name":            nodetoken.ForContainer(changed(func(g *heddlev1.Grant) { g.Container.User = "root" })),
	} {
		wantException(t, what, r.startWith(nodeToken(waiting), shown, r.script(`touch $T/started`)), "not one of this node's")
	}
	wantException(t, "another method", r.call(nodeToken(waiting), "reInitializeContainer", new(emptypb.Empty), new(emptypb.Empty)),
		"reInitializeContainer")
	launch := r.script(`touch $T/started`)
	launch.ServiceData = []*yarnpb.StringBytesMap{{Key: new("spark_shuffle")}}
	wantException(t, "another service", r.startWith(nodeToken(waiting), nodetoken.ForContainer(waiting), launch), `"spark_shuffle"`)

	r.Send(&heddlev1.NodeOrders{EndedAttempts: map[string]uint32{appA: 1}})
	r.eventually("the attempt's token is refused", func() bool {
		_, err := r.statusWith(nodeToken(running), running)
		return err != nil
	})
	refuseAll("an ended attempt's token", nodeToken(waiting), "attempt 1 of "+appA+" is over")
	if r.Reported(running.GetContainer()) != nil || len(r.glob("started")) > 0 {
		t.Error("a refused call had an effect")
	}
	r.must(r.stopWith(nodetoken.ForNode(running, 2, time.Now().Add(time.Hour)), running)) // The next attempt has kept it.
	r.wantExit(running.GetContainer(), heddlev1.ExitCause_EXIT_CAUSE_STOPPED, 143)

	r.Send(&heddlev1.NodeOrders{Revoked: []uint64{others.GetContainer().GetId()}, EndedApplications: []string{appB}})
	r.Exit(others.GetContainer())
	wantException(t, "an ended application's token", r.call(nodeToken(others), "stopContainers", new(emptypb.Empty), new(emptypb.Empty)),
		ipc.InvalidToken)
}

func sign(key, text string) string {
	mac := hmac.New(sha1.New, []byte(key))
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// fetch asks as a reducer does.
func (r *yarnRig) fetch(key, query string) (int, string) {
	r.Helper()
	port := fmt.Sprint(r.shufflePort)
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, "http://127.0.0.1:"+port+"/mapOutput?"+query, nil)
	r.must(err)
	hash := sign(key, port+"/mapOutput?"+query)
	request.Header, request.Close = http.Header{"UrlHash": {hash}, "name": {"mapreduce"}, "version": {"1.0.0"}}, true
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	r.must(err)
	if response.StatusCode == http.StatusOK && response.Header.Get("ReplyHash") != sign(key, hash) {
		r.Errorf("the reply is not signed: %v", response.Header)
	}
	return response.StatusCode, string(body)
}

// indexOf is a map's index of these partitions, with raw lengths of 300.
func indexOf(partitions ...string) (index []byte) {
	offset := 0
	for _, partition := range partitions {
		for _, number := range []int{offset, 300, len(partition)} {
			index = binary.BigEndian.AppendUint64(index, uint64(number))
		}
		offset += len(partition)
	}
	return binary.BigEndian.AppendUint64(index, uint64(crc32.ChecksumIEEE(index)))
}

// leaveOutput writes what a map would.
func (r *yarnRig) leaveOutput(application, name string, partitions ...string) (dir string) {
	dir = r.path("disk-1", "heddle-"+nodeName, "apps", application, "served", "output", name)
	r.must(errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "file.out.index"), indexOf(partitions...), 0o600),
		os.WriteFile(filepath.Join(dir, "file.out"), []byte(strings.Join(partitions, "")), 0o600)))
	return dir
}

func (r *yarnRig) withShuffleKey(key string, launch *yarnpb.ContainerLaunchContext) *yarnpb.ContainerLaunchContext {
	data, err := base64.RawURLEncoding.DecodeString(token.Encode([]token.Token{{Password: []byte(key), Kind: "mapreduce.job"}}))
	r.must(err)
	launch.ServiceData = []*yarnpb.StringBytesMap{{Key: new("mapreduce_shuffle"), Value: data}}
	return launch
}

func TestTheShuffleServesOnlyAnApplicationsOwnOutput(t *testing.T) {
	r := startYARN(newRig(t))
	r.stdout(r.startAs("ada", appA, r.withShuffleKey("key-a", r.script(``))))
	r.stdout(r.startAs("grace", appB, r.withShuffleKey("key-b", r.script(``))))
	large := strings.Repeat("x", 5<<20)
	r.leaveOutput(appA, "m_1", "zero", "one")
	r.leaveOutput(appA, "m_2", "", large)
	secret := r.leaveOutput(appB, "m_9", "secret")
	damaged, short := r.leaveOutput(appA, "damaged", "zero"), r.leaveOutput(appA, "short", "zero")
	r.must(errors.Join(
		os.WriteFile(filepath.Join(damaged, "file.out.index"), make([]byte, 32), 0o600), os.Truncate(filepath.Join(short, "file.out"), 3),
		os.Symlink(secret, filepath.Join(short, "..", "absolute")),
		os.Symlink("../../../"+appB+"/served/output/m_9", filepath.Join(short, "..", "relative"))))

	const job = "job=job_1_0001&"
	for query, want := range map[string]string{
		job + "reduce=1&map=m_1,m_2":                  "\x03m_1\x03\x8e\x01\x2c\x01one" + "\x03m_2\x8d\x50\x00\x00\x8e\x01\x2c\x01" + large,
		job + "dag=1&reduce=0&map=m_2&keepAlive=true": "\x03m_2\x00\x8e\x01\x2c\x00",
	} {
		if status, body := r.fetch("key-a", query); status != http.StatusOK || body != want {
			t.Errorf("%s: got %d, %.100q", query, status, body)
		}
	}
	for _, c := range []struct {
		key, query string
		status     int
		words      string
	}{
		{"key-b", job + "reduce=0&map=m_1", http.StatusUnauthorized, "not signed"},
		{"", "job=job_1_0003&reduce=0&map=m_1", http.StatusUnauthorized, "not signed"},
		{"key-a", job + "job=job_1_0002&reduce=0&map=m_9", http.StatusBadRequest, "one job"},
		{"key-a", job + "reduce=0-1&map=m_1", http.StatusBadRequest, "tez_shuffle"},
		{"key-a", job + "reduce=0&map=..%2F..%2F..%2F" + appB + "%2Fserved%2Foutput%2Fm_9", http.StatusBadRequest, "not the name"},
		{"key-a", job + "reduce=0&map=m_9", http.StatusInternalServerError, "missing"},
		{"key-a", job + "reduce=0&map=absolute", http.StatusInternalServerError, "escapes"},
		{"key-a", job + "reduce=0&map=relative", http.StatusInternalServerError, "escapes"},
		{"key-a", job + "reduce=2&map=m_1", http.StatusInternalServerError, "none for reducer 2"},
		{"key-a", job + "reduce=0&map=m_1,damaged", http.StatusInternalServerError, "checksum"},
		{"key-a", job + "reduce=0&map=short", http.StatusInternalServerError, "has 3 bytes"},
	} {
		if status, body := r.fetch(c.key, c.query); status != c.status || !strings.Contains(body, c.words) {
			t.Errorf("%s: got %d, %.200q", c.query, status, body)
		}
	}
	r.Send(&heddlev1.NodeOrders{EndedApplications: []string{appA}})
	r.eventually("the key is void", func() bool {
		status, _ := r.fetch("key-a", job+"reduce=0&map=m_1")
		return status == http.StatusUnauthorized
	})
}

func TestARestartKeepsYARNsContainersPortsAndKeys(t *testing.T) {
	r := startYARN(newRig(t))
	mapper := r.startAs("ada", appA, r.withShuffleKey("key-a", r.script(``)))
	r.stdout(mapper)
	r.leaveOutput(appA, "m_1", "zero")
	running := r.startAs("ada", appA, r.script(`echo $$ >$T/pid; await go-on; cat data`, r.resource("data", "still cached", 0o644)))
	waiting, fronts := r.grantTo("ada", appA), r.hello.GetFronts()
	r.pid("pid")
	r.stop()
	r.config.Health.DiskInterval = 10 * time.Millisecond
	r.run()
	r.hello = r.Accept()
	if !maps.Equal(r.hello.GetFronts(), fronts) {
		t.Fatalf("the front moved from %v to %v", fronts, r.hello.GetFronts())
	}
	if status, body := r.fetch("key-a", "job=job_1_0001&reduce=0&map=m_1"); status != http.StatusOK || !strings.HasSuffix(body, "zero") {
		t.Errorf("with no leader, the shuffle answers %d, %q", status, body)
	}
	launch, started := r.script(`echo started`), make(chan error)
	go func() { started <- r.startWith(nodeToken(waiting), nodetoken.ForContainer(waiting), launch) }()
	r.Welcome(running.GetContainer(), waiting.GetContainer())
	r.must(<-started)
	if got := r.stdout(waiting); got != "started" {
		t.Errorf("got %q", got)
	}
	r.touch("go-on")
	if got := r.stdout(running); got != "still cached" {
		t.Errorf("got %q", got)
	}
	r.eventually("the earlier run's cache is emptied", func() bool { return len(r.glob("disk-1/*/users/*/*")) == 0 })
}

func TestResourcesAreCachedForAUserWithinTheLimit(t *testing.T) {
	base := newRig(t)
	base.config.CacheLimit, base.config.Health.DiskInterval = 256*units.KiB, 10*time.Millisecond
	r := startYARN(base)
	cached := func(name string) int { return len(r.glob("disk-1/*/users/*/*/content/" + name)) }
	small := r.resource("small", "once", 0o644)
	r.stdout(r.startAs("ada", appA, r.script(``, small)))
	r.must(os.Remove(r.path("small")))
	if got := r.stdout(r.startAs("ada", appB, r.script(`cat small`, small))); got != "once" {
		t.Errorf("the user's next application got %q", got)
	}
	r.wantExit(r.startAs("grace", "application_1_0003", r.script(`cat small`, small)).GetContainer(), exited, unprepared, "no such file")

	holder := r.startAs("ada", appA, r.script(`await go-on; wc -c <large`, r.resource("large", strings.Repeat("x", 1<<20), 0o644)))
	r.eventually("the unused file is evicted", func() bool { return cached("small") == 0 })
	r.touch("go-on")
	if got := r.stdout(holder); got != "1048576" {
		t.Errorf("the container that held a file got %q", got)
	}
	r.eventually("the large file is evicted", func() bool { return cached("large") == 0 })
}

func TestResourcesInUseCountAsScratchSpaceOnce(t *testing.T) {
	base := newRig(t)
	base.config.ScratchLimit, base.config.Health.DiskInterval = 3*units.MiB, 10*time.Millisecond
	r := startYARN(base)
	first, second := r.resource("first", string(noise(1<<20)), 0o644), r.resource("second", string(noise(4<<20)), 0o644)
	var sharing []*heddlev1.Grant
	for _, name := range []string{"a", "b", "c"} {
		sharing = append(sharing, r.startAs("ada", appA, r.script(`echo $$ >$T/`+name+`; await go-on`, first)))
		r.pid(name)
	}
	excess := r.startAs("ada", appA, r.script(`await never`, second))
	r.wantExit(excess.GetContainer(), outOfDisk, 128+9, "scratchLimit is 3MiB")
	r.touch("go-on")
	for _, grant := range sharing {
		r.wantExit(grant.GetContainer(), exited, 0)
	}
}

func TestShippedFilesAndResourcesShareTheCacheLimit(t *testing.T) {
	base := newRig(t)
	base.config.CacheLimit, base.config.Health.DiskInterval = 4*units.MiB, 10*time.Millisecond
	r := startYARN(base)
	for i, name := range []string{"a", "b", "c"} {
		content := string(noise(1<<20 + 200<<10)[i:])
		launch := r.sh("true")
		launch.Files = []*heddlev1.File{r.ship(name, content)}
		r.output(launch)
		r.stdout(r.startAs("ada", appA, r.script(``, r.resource(name, content, 0o644))))
	}
	r.eventually("each cache keeps something, and both together are within the limit", func() bool {
		shipped, resources := len(r.glob("disk-1/*/cache/*")), len(r.glob("disk-1/*/users/*/*"))
		return shipped > 0 && resources > 0 && shipped+resources <= 3
	})
}

func TestABadDiskIsNotTheFaultOfYARNsContainers(t *testing.T) {
	base := newRig(t)
	base.config.WorkDirs, base.config.Health.DiskInterval = []string{base.path("disk-1"), base.path("disk-2")}, time.Hour
	r := startYARN(base)
	r.stdout(r.startAs("ada", appA, r.script(``)))
	missing := r.resource("missing", "", 0o644)
	r.must(errors.Join(os.Remove(r.path("missing")), os.MkdirAll(r.path("disk-2", "heddle-"+nodeName, "health-probe", "in-the-way"), 0o700)))
	exit := r.wantExit(r.startAs("ada", appA, r.script(``, missing)).GetContainer(), lost, 0, "disk-2", "no such file")
	if got := yarn.ExitStatus(exit); got != yarn.ExitAborted {
		t.Errorf("the framework is told %d", got)
	}
	want := r.path("disk-1", "heddle-"+nodeName, "apps", appA, "served")
	if got := r.stdout(r.startAs("ada", appA, r.script(`echo $LOCAL_DIRS`))); got != want {
		t.Errorf("LOCAL_DIRS is %s, want %s", got, want)
	}
}

func TestAFrontThatCouldNotWorkIsRefused(t *testing.T) {
	r := newRig(t)
	for words, change := range map[string]func(*nodemanager.Config){
		"would do nothing":    func(c *nodemanager.Config) { c.YARN = nodemanager.YARNConfig{JavaHome: r.dir} },
		"not a host and port": func(c *nodemanager.Config) { c.YARN.Listen = "true" },
		"another port":        func(c *nodemanager.Config) { c.YARN.Listen, c.YARN.ShufflePort = "127.0.0.1:7712", 7712 },
		"hadoopHome, or else": func(c *nodemanager.Config) { c.YARN.HadoopHome = r.path("missing") },
		"its path has ','":    func(c *nodemanager.Config) { c.WorkDirs = []string{r.path("a,b")} },
		"set Config.OpenYARN": func(c *nodemanager.Config) { c.OpenYARN = nil },
	} {
		config := r.config
		config.YARN.Listen, config.OpenYARN, config.Logger = "127.0.0.1:0", nodeyarn.Open, slog.New(slog.DiscardHandler)
		change(&config)
		wantException(t, "Run", nodemanager.Run(r.Context(), config), words)
	}
}
