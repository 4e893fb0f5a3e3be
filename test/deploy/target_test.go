package deploy

import (
	"crypto/tls"
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/test/internal/harness"
)

// A target is a cluster with every kind of listener. It runs a job of ada's until
// the file "finish" exists, and has revoked a user and a node named "gone".
type target struct {
	*harness.Sandbox
	job          string
	addresses    map[identity.Role]string
	own, foreign *identity.Authority
	trust        *identity.Credentials
	revoked      map[identity.Role]*tls.Certificate
	// enrolled is a time before the revocations.
	enrolled time.Time

	managerProcess, nodeProcess *harness.Command
}

func startTarget(t *testing.T) *target {
	const verbose = "log: {level: debug}\n"
	s, manager, node := initCluster(t)
	c := &target{
		Sandbox: s, addresses: map[identity.Role]string{identity.ResourceManager: manager, identity.Node: node},
		foreign: identitytest.New(t).Authority, revoked: map[identity.Role]*tls.Certificate{}, enrolled: time.Now(),
		managerProcess: serve(s, "resourcemanager", managerDir, verbose),
		nodeProcess:    s.Start("nodemanager", "--config", configure(s, "nodemanager", nodeDir, ownAccount+verbose)),
	}
	awaitNodes(s, 1)
	var err error
	c.own, err = identity.LoadAuthority(s.Path(managerDir, "authority.pem"))
	check(t, err)
	c.trust, err = identity.Load(s.Path("cluster/users/root/user.pem"), identity.User)
	check(t, err)
	c.revoked[identity.Invitee] = certificate(t, c.own, identity.Invitee, "gone", time.Hour)
	for _, role := range []identity.Role{identity.Node, identity.User} {
		c.revoked[role] = certificate(t, c.own, role, "gone", time.Hour)
		s.MustRun("revoke", string(role), "gone")
	}
	s.Await("the node to hear of the revocations", func() bool {
		return c.send(t, c.revoked[identity.User], c.request(t, identity.Node, "GET /metrics")).StatusCode == http.StatusForbidden
	})

	s.MustRun("issue", "user", "ada", "ada", "--config="+managerDir+"resourcemanager.yaml")
	s.Write("in", "line\n")
	c.job = s.Detach("mr", "streaming", "--cluster=ada/client.yaml", "-input", "in", "-output", "out", "-numReduceTasks", "0",
		"-D", "db.password="+secret+"-property", "-cmdenv", "TOKEN="+secret+"-variable", "-cmdenv", "T="+s.Dir,
		"-mapper", `sh -c 'echo $db_password $TOKEN > "$T/seen"; until test -e "$T/finish"; do sleep 0.1; done'`)
	s.Await("the mapper", func() bool { return s.Exists("seen") && s.Read("seen") != "" })
	c.addresses[identity.Application] = c.workerVariable(t, mrpb.MasterVariable)
	return c
}

func (c *target) workerVariable(t *testing.T, name string) string {
	environment, err := (&process.Process{Pid: int32(c.InRole(mrpb.RoleWorker)[0].Pid)}).Environ()
	check(t, err)
	for _, variable := range environment {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	t.Fatalf("the worker has no %s", name)
	return ""
}

func certificate(t *testing.T, authority *identity.Authority, role identity.Role, name string, lifetime time.Duration) *tls.Certificate {
	data, err := authority.Issue(identity.Identity{Role: role, Name: name, Attempt: 1}, lifetime)
	check(t, err)
	pair, err := tls.X509KeyPair(data, data)
	check(t, err)
	return &pair
}

// showing presents held even to a server that asks for another authority's.
func (c *target) showing(held *tls.Certificate, server identity.Role) *tls.Config {
	config := c.trust.ClientTLS(server)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return held, nil }
	return config
}

func (c *target) revokeNode(t *testing.T) {
	s := c.For(t)
	s.MustRun("revoke", "node", "127.0.0.1")
	if result := c.nodeProcess.Wait(); result.Code != 1 || !strings.Contains(result.Stderr, "node 127.0.0.1 were revoked") {
		t.Errorf("the node ended with %v", result)
	}
	type revocation struct{ Role, Name string }
	want := []revocation{{"user", "gone"}, {"node", "127.0.0.1"}, {"node", "gone"}}
	if got := harness.JSON[[]revocation](s, "revoke", "list"); !slices.Equal(got, want) {
		t.Errorf("the revocations are %v", got)
	}
}

// wantListed checks that a table has exactly what a pattern's groups find in the
// product's source.
func wantListed(t *testing.T, pattern string, listed []string) {
	t.Helper()
	var found []string
	tree, declaration := os.DirFS("../.."), regexp.MustCompile(pattern)
	check(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != "." && (path == "test" || path[0] == '.') {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(tree, path)
		for _, groups := range declaration.FindAllStringSubmatch(string(source), -1) {
			found = append(found, strings.Join(groups[1:], ""))
		}
		return err
	}))
	slices.Sort(found)
	if diff := cmp.Diff(slices.Compact(found), listed); diff != "" {
		t.Errorf("the source (-) and the table (+) differ:\n%s", diff)
	}
}
