package identity_test

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
)

var (
	manager = identity.Identity{Role: identity.ResourceManager, Name: "rm-1"}
	node    = identity.Identity{Role: identity.Node, Name: "node-1"}
	user    = identity.Identity{Role: identity.User, Name: "analyst"}
)

func TestIdentitySurvivesItsCertificate(t *testing.T) {
	cluster := identitytest.New(t)
	for _, id := range []identity.Identity{
		manager,
		{Role: identity.User, Name: "zoë/ops?attempt=3#x y@EXAMPLE"},
		{Role: identity.Application, Name: "application_1_0001", Attempt: 7},
	} {
		if got := cluster.Credentials(id).Identity; got != id {
			t.Errorf("issued for %#v, read back %#v", id, got)
		}
	}
}

func TestLoadNamesTheWrongKindOfFile(t *testing.T) {
	cluster := identitytest.New(t)
	if _, err := identity.Load(cluster.File(node), identity.User); err == nil || !strings.Contains(err.Error(), "node node-1") {
		t.Errorf("a node's file as a user's: %v", err)
	}
	if _, err := identity.LoadAuthority(cluster.File(user)); err == nil || !strings.Contains(err.Error(), "not a cluster's authority") {
		t.Errorf("a user's file as the authority: %v", err)
	}
}

func handshake(t *testing.T, client, server *tls.Config) error {
	t.Helper()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	serverErr := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			err = conn.(*tls.Conn).Handshake()
			conn.Close()
		}
		serverErr <- err
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	return errors.Join(tls.Client(conn, client).Handshake(), <-serverErr)
}

func TestHandshake(t *testing.T) {
	cluster, foreign := identitytest.New(t), identitytest.New(t)
	server := cluster.Credentials(manager).ServerTLS(identity.User)
	client := cluster.Credentials(user).ClientTLS(identity.ResourceManager)
	showing := func(pem []byte) *tls.Config {
		pair, err := tls.X509KeyPair(pem, pem)
		if err != nil {
			t.Fatal(err)
		}
		config := client.Clone()
		// Left to itself, a client withholds a certificate that the server's authority has not signed.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
		return config
	}
	expired, err := cluster.Issue(user, -time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	anonymous := client.Clone()
	anonymous.Certificates = nil

	if err := handshake(t, client, server); err != nil {
		t.Fatalf("a user and a ResourceManager of one cluster: %v", err)
	}
	application := func(id string) *identity.Credentials {
		return cluster.Credentials(identity.Identity{Role: identity.Application, Name: id, Attempt: 1})
	}
	worker := application("application_1_0001").ClientTLS(identity.Application)
	if err := handshake(t, worker, application("application_1_0001").ServerTLS(identity.Application)); err != nil {
		t.Fatalf("a worker and its ApplicationMaster: %v", err)
	}
	for name, c := range map[string]struct {
		client, server *tls.Config
		want           string
	}{
		"no certificate":      {anonymous, server, "didn't provide a certificate"},
		"expired caller":      {showing(expired), server, "expired"},
		"foreign caller":      {showing(foreign.IssuePEM(user)), server, "unknown authority"},
		"caller's wrong role": {showing(cluster.IssuePEM(node)), server, "the peer is node node-1"},
		"foreign server":      {client, foreign.Credentials(manager).ServerTLS(identity.User), "not valid in this cluster"},
		"another application": {
			worker, application("application_1_0002").ServerTLS(identity.Application), "the server is application application_1_0002",
		},
		"server's wrong role": {client, cluster.Credentials(node).ServerTLS(identity.User), "the peer is node node-1"},
	} {
		if err := handshake(t, c.client, c.server); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", name, err, c.want)
		}
	}
}

func TestTokenFitsOneContainerOnly(t *testing.T) {
	cluster := identitytest.New(t)
	container := &heddlev1.Container{
		Id: 42, ApplicationId: "application_1_0001", Attempt: 1, User: "analyst",
		Node:      &heddlev1.NodeRef{Name: "node-1", Incarnation: 3, Address: "127.0.0.1:1"},
		Resources: &heddlev1.Resources{MemoryBytes: 1 << 30, MilliCpus: 1000},
	}
	token := cluster.TokenKey("node-1").Sign(container)
	if id, ok := identity.TokenContainer(token); !ok || id != 42 {
		t.Errorf("the token is for container %d, %v", id, ok)
	}
	if _, ok := identity.TokenContainer(token[:5]); ok {
		t.Error("a cut token names a container")
	}

	reloaded, err := identity.LoadAuthority(cluster.AuthorityFile())
	if err != nil {
		t.Fatal(err)
	}
	key := reloaded.TokenKey("node-1")
	container.Node.Address = "127.0.0.1:2"
	if !key.Verify(token, container) {
		t.Error("another ResourceManager's key refuses the token once the node has moved")
	}
	if cluster.TokenKey("node-2").Verify(token, container) {
		t.Error("another node's key accepts the token")
	}
	var signer identity.TokenSigner
	for _, node := range []string{"node-1", "node-1", "node-1", "node-2", "node-1"} {
		if key := cluster.TokenKey(node); !key.Verify(signer.Sign(key, container), container) {
			t.Errorf("a signer that has been used makes a wrong token for %s", node)
		}
	}
	if none := identity.TokenKey(nil); none.Verify(none.Sign(container), container) {
		t.Error("a node that has no key yet accepts a token")
	}
	for field, change := range map[string]func(*heddlev1.Container){
		"id":          func(c *heddlev1.Container) { c.Id++ },
		"application": func(c *heddlev1.Container) { c.ApplicationId += "0" },
		"attempt":     func(c *heddlev1.Container) { c.Attempt++ },
		"user":        func(c *heddlev1.Container) { c.User = "root" },
		"incarnation": func(c *heddlev1.Container) { c.Node.Incarnation++ },
		"memory":      func(c *heddlev1.Container) { c.Resources.MemoryBytes++ },
		"CPU":         func(c *heddlev1.Container) { c.Resources.MilliCpus++ },
		"GPU":         func(c *heddlev1.Container) { c.Resources.Gpus++ },
	} {
		changed := proto.CloneOf(container)
		change(changed)
		if key.Verify(token, changed) {
			t.Errorf("the token still fits with another %s", field)
		}
	}
}
