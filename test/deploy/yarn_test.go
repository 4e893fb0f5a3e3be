package deploy

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/test/internal/harness"
)

// yarnCalls has, by the name of its constant, each protocol with the kind of token that opens it, and its methods.
var yarnCalls = map[string]struct{ protocol, kind, methods string }{
	"ClientProtocol": {yarn.ClientProtocol, yarn.ClientTokenKind, `getNewApplication submitApplication forceKillApplication
		moveApplicationAcrossQueues updateApplicationPriority getApplicationReport getApplications getApplicationAttemptReport
		getApplicationAttempts getContainerReport getContainers getClusterMetrics getClusterNodes getClusterNodeLabels
		getResourceTypeInfo getQueueInfo getQueueUserAcls`},
	"ContainerProtocol": {yarn.ContainerProtocol, yarn.NodeTokenKind, "startContainers stopContainers getContainerStatuses"},
	// The user's token for this protocol differs only in the kind by which Java picks it.
	"HistoryProtocol": {
		yarn.HistoryProtocol, yarn.ClientTokenKind, "getJobReport getCounters getTaskAttemptCompletionEvents getTaskReports getDiagnostics",
	},
	"MasterProtocol": {yarn.MasterProtocol, yarn.MasterTokenKind, "registerApplicationMaster allocate finishApplicationMaster"},
}

func TestEveryYARNCallHasAToken(t *testing.T) {
	var listed []string
	for name, calls := range yarnCalls {
		for method := range strings.FieldsSeq(calls.methods) {
			listed = append(listed, name+method)
		}
	}
	slices.Sort(listed)
	wantListed(t, `(?i:handle)\([\w.]+, yarn\.(\w+), "(\w+)"`, listed)
}

// A yarnTarget has the front on, and runs an application whose master is a shell script.
type yarnTarget struct {
	*harness.Sandbox
	application *yarnpb.ApplicationId
	// These two are by the kind of token.
	addresses map[string]string
	tokens    map[string]*token.Token
	shuffle   string
}

func (y *yarnTarget) call(protocol, kind string, shown *token.Token, method string, request, response proto.Message) error {
	credentials := ipc.Credentials{User: "root", Token: shown, Protections: []sasl.Protection{sasl.Privacy}}
	client := ipc.NewClient(protocol, []string{y.addresses[kind]}, credentials, harness.Patience)
	defer client.Close()
	return client.Call(y.T.Context(), method, request, response)
}

func (y *yarnTarget) mustCall(name, method string, request, response proto.Message) {
	y.T.Helper()
	calls := yarnCalls[name]
	if err := y.call(calls.protocol, calls.kind, y.tokens[calls.kind], method, request, response); err != nil {
		y.T.Fatalf("%s: %v", method, err)
	}
}

func (y *yarnTarget) takeTokens(t *testing.T, file string) {
	tokens, err := token.Unmarshal([]byte(y.Read(file)))
	check(t, err)
	for _, found := range tokens {
		y.tokens[found.Kind] = &found
	}
}

func startYARNTarget(t *testing.T) *yarnTarget {
	s, _, _ := initCluster(t)
	managerPort, nodePort := freePort(t), freePort(t)
	local := func(port int) string { return fmt.Sprint("127.0.0.1:", port) }
	y := &yarnTarget{
		Sandbox: s, tokens: map[string]*token.Token{}, shuffle: local(nodePort + 1),
		addresses: map[string]string{yarn.ClientTokenKind: local(managerPort), yarn.NodeTokenKind: local(nodePort)},
	}
	serve(s, "resourcemanager", managerDir, fmt.Sprintf("yarn: {listen: %q}\nproxyUsers: {root: [ada]}\n", local(managerPort)))
	if report := s.Run("doctor"); !strings.Contains(report.Stdout, "no node has the yarn front") {
		t.Errorf("the doctor says %v", report)
	}
	serve(s, "nodemanager", nodeDir, ownAccount+fmt.Sprintf("yarn: {listen: %q}\n", local(nodePort)))
	proxy := s.WithEnv("HADOOP_PROXY_USER=ada")
	if refused := proxy.Run("yarn", "configure", "conf"); !strings.Contains(refused.Stderr, "not do this for ada") {
		t.Errorf("a proxy that asks for a token gets %v", refused)
	}
	s.MustRun("yarn", "configure", "conf")
	usersTokens := "conf/heddle/" + s.Files("conf/heddle")[0]
	y.takeTokens(t, usersTokens)

	var reserved yarnpb.GetNewApplicationResponse
	y.mustCall("ClientProtocol", "getNewApplication", new(emptypb.Empty), &reserved)
	y.application = reserved.GetApplicationId()
	script := fmt.Sprintf("cp container_tokens %[1]s/given; echo $%[2]s $APP_SUBMIT_TIME_ENV $SECRET > %[1]s/seen; "+
		"until test -e %[1]s/finish; do sleep 0.1; done", s.Dir, yarn.SchedulerVariable)
	before := time.Now()
	y.mustCall("ClientProtocol", "submitApplication", &yarnpb.SubmitApplicationRequest{
		ApplicationSubmissionContext: &yarnpb.ApplicationSubmissionContext{
			ApplicationId: y.application, AmContainerSpec: &yarnpb.ContainerLaunchContext{
				Command: []string{script}, Tokens: []byte(s.Read(usersTokens)),
				Environment: []*yarnpb.StringStringMap{{Key: new("SECRET"), Value: new(secret)}},
			},
		},
	}, new(emptypb.Empty))
	after := time.Now()
	s.Await("the master", func() bool { return s.Exists("seen") && strings.HasSuffix(s.Read("seen"), secret+"\n") })
	y.addresses[yarn.MasterTokenKind] = strings.Fields(s.Read("seen"))[0]
	if millis, _ := strconv.ParseInt(strings.Fields(s.Read("seen"))[1], 10, 64); millis < before.UnixMilli() || millis > after.UnixMilli() {
		t.Errorf("the master is told that it was submitted at %d, and not between %v and %v", millis, before, after)
	}
	y.takeTokens(t, "given")

	page := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(page.Close)
	y.mustCall("MasterProtocol", "registerApplicationMaster",
		&yarnpb.RegisterApplicationMasterRequest{TrackingUrl: &page.URL}, new(emptypb.Empty))
	request := &yarnpb.AllocateRequest{Ask: []*yarnpb.ResourceRequest{{
		ResourceName: new("*"), NumContainers: new(int32(1)), Capability: &yarnpb.Resource{Memory: new(int64(128)), VirtualCores: new(int32(1))},
	}}}
	s.Await("a node's token", func() bool {
		var response yarnpb.AllocateResponse
		y.mustCall("MasterProtocol", "allocate", request, &response)
		request = &yarnpb.AllocateRequest{ResponseId: response.ResponseId}
		for _, sent := range response.GetNmTokens() {
			y.tokens[yarn.NodeTokenKind] = new(token.FromProto(sent.GetToken()))
		}
		return y.tokens[yarn.NodeTokenKind] != nil
	})
	return y
}

// wrongTokens has what no listener may take.
func (y *yarnTarget) wrongTokens(t *testing.T) map[string]*token.Token {
	own, err := identity.LoadAuthority(y.Path(managerDir, "authority.pem"))
	check(t, err)
	sign := func(authority *identity.Authority, front string, role identity.Role, name string, lifetime time.Duration) *token.Token {
		claims, password := authority.SignForFront(front,
			identity.Bearer{Identity: identity.Identity{Role: role, Name: name}, Enrolled: time.Now(), Expires: time.Now().Add(lifetime)})
		identifier, err := proto.Marshal(&yarnpb.DelegationTokenIdentifier{Owner: new("root"), Bearer: claims})
		check(t, err)
		return &token.Token{Identifier: identifier, Password: password}
	}
	wrong := map[string]*token.Token{
		"no":              nil,
		"a foreign":       sign(identitytest.New(t).Authority, yarn.Front, identity.User, "root", time.Hour),
		"an expired":      sign(own, yarn.Front, identity.User, "root", -time.Minute),
		"a revoked":       sign(own, yarn.Front, identity.User, "gone", time.Hour),
		"a node's":        sign(own, yarn.Front, identity.Node, "root", time.Hour),
		"another front's": sign(own, "other", identity.User, "root", time.Hour),
	}
	y.MustRun("revoke", "user", "gone")
	return wrong
}

func isRefusal(err error) bool {
	return err != nil && slices.Contains([]string{ipc.InvalidToken, ipc.AccessDenied}, ipc.AsError(err).Class)
}

func TestEveryYARNListenerRefusesTheWrongTokens(t *testing.T) {
	y := startYARNTarget(t)
	y.searchForSecrets(t)
	y.tryPageProxy(t)
	response, err := http.Get("http://" + y.shuffle + "/mapOutput?job=job_1_0001&reduce=0&map=m")
	check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized {
		t.Errorf("the shuffle answers a request that is not signed with %s", response.Status)
	}

	everywhere, empty := y.wrongTokens(t), new(emptypb.Empty)
	for _, name := range slices.Sorted(maps.Keys(yarnCalls)) { // The master's comes last, and its last call ends the application.
		calls, wrong := yarnCalls[name], maps.Clone(everywhere)
		wrong["a guessed"] = &token.Token{Identifier: y.tokens[calls.kind].Identifier}
		for kind := range y.addresses {
			if kind != calls.kind {
				wrong["a "+kind] = y.tokens[kind]
			}
		}
		for method := range strings.FieldsSeq(calls.methods) {
			for what, shown := range wrong {
				if err := y.call(calls.protocol, calls.kind, shown, method, empty, empty); !isRefusal(err) {
					t.Errorf("%s answers %s token with %v", method, what, err)
				}
			}
			err := y.call(calls.protocol, calls.kind, y.tokens[calls.kind], method, empty, empty)
			_, answered := errors.AsType[*ipc.Error](err)
			if err != nil && (!answered || isRefusal(err) || strings.Contains(err.Error(), "does not support "+method)) {
				t.Errorf("%s answers the right token with %v", method, err)
			}
		}
	}
	y.Write("finish", "")
	y.Await("the node to refuse the token of an application that has ended", func() bool {
		return isRefusal(y.call(yarn.ContainerProtocol, yarn.NodeTokenKind, y.tokens[yarn.NodeTokenKind], "stopContainers", empty, empty))
	})
	y.Await("the master to end", func() bool {
		return !slices.ContainsFunc(y.Processes(), func(p harness.Process) bool { return strings.HasSuffix(p.Command, "yarn-master") })
	})
}

// tryPageProxy checks that the framework's page opens only by its link, and that another user is not shown that.
func (y *yarnTarget) tryPageProxy(t *testing.T) {
	type view struct{ Page string }
	id, link := yarn.ApplicationOf(y.application), ""
	y.Await("the link to the framework's page", func() bool {
		link = harness.JSON[view](y.Sandbox, "app", "status", id).Page
		return link != ""
	})
	parsed, err := url.Parse(link)
	check(t, err)
	origin := "http://" + parsed.Host + "/"
	for address, want := range map[string]int{
		link: http.StatusOK, link + "x": http.StatusForbidden, origin: http.StatusForbidden, origin + "proxy/" + id: http.StatusForbidden,
	} {
		jar, _ := cookiejar.New(nil) // It cannot fail.
		response, err := (&http.Client{Jar: jar}).Get(address)
		check(t, err)
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s answers %s, want %d", address, response.Status, want)
		}
	}
	y.MustRun("issue", "user", "ada", "ada", "--config="+managerDir+"resourcemanager.yaml")
	ada := y.WithEnv("HEDDLE_CLUSTER=" + y.Path("ada/client.yaml"))
	shown := append(harness.JSON[[]view](ada, "app", "list", "--user=root"), harness.JSON[view](ada, "app", "status", id))
	if !slices.Equal(shown, []view{{}, {}}) {
		t.Errorf("in the list and the status, another user is shown %v", shown)
	}
}

func (y *yarnTarget) searchForSecrets(t *testing.T) {
	password := y.tokens[yarn.ClientTokenKind].Password
	isIn := func(file string, texts ...string) bool {
		content := y.Read(file)
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(content, text) })
	}
	if isIn("given", string(password)) {
		t.Error("the master was given the user's token")
	}
	for _, dir := range []string{"conf", "data/resourcemanager", "store"} {
		for _, name := range y.Files(dir) {
			if !strings.HasPrefix(name, "heddle/") && isIn(dir+"/"+name, secret, string(password), base64.RawURLEncoding.EncodeToString(password)) {
				t.Errorf("%s/%s shows a secret", dir, name)
			}
		}
	}
}
