package resourcemanager_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/resourcemanager"
)

// patience bounds every wait. It is only ever used up by a failing test.
const patience = time.Minute

func TestMain(m *testing.M) {
	// Clients note added ResourceManagers in the user's cache folder.
	home, err := os.MkdirTemp("", "heddle-home-")
	if err = errors.Join(err, os.Setenv("HOME", home), os.Unsetenv("XDG_CACHE_HOME")); err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	m.Run()
}

// A cluster is real ResourceManagers on loopback.
type cluster struct {
	t         *testing.T
	ctx       context.Context
	pki       identitytest.Cluster
	store     string
	voters    []*voter
	addresses []string
	client    *api.Client
}

// A voter keeps its port while it is down, so that nothing else can take it.
type voter struct {
	config resourcemanager.Config
	port   *port
	stop   func()
}

func newCluster(t *testing.T, voters int, adjust ...func(*resourcemanager.Config)) *cluster {
	c := &cluster{t: t, pki: identitytest.New(t), store: t.TempDir()}
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	var members []resourcemanager.Member
	for i := range voters {
		name := fmt.Sprintf("rm-%d", i+1)
		v := &voter{port: newPort(t), stop: func() {}, config: resourcemanager.Config{
			Credentials: c.pki.File(identity.Identity{Role: identity.ResourceManager, Name: name}), Authority: c.pki.AuthorityFile(),
			DataDir: t.TempDir(), Store: c.store, Logger: slog.New(slog.NewTextHandler(t.Output(), nil)).With("rm", name),
		}}
		c.voters, c.addresses = append(c.voters, v), append(c.addresses, v.port.address())
		members = append(members, resourcemanager.Member{Name: name, Address: v.port.address()})
	}
	for _, v := range c.voters {
		v.config.ResourceManagers = members
		for _, change := range adjust {
			change(&v.config)
		}
	}
	c.client = c.dial("ada", c.addresses...)
	return c
}

func startCluster(t *testing.T, voters int, adjust ...func(*resourcemanager.Config)) *cluster {
	c := newCluster(t, voters, adjust...)
	for _, v := range c.voters {
		c.start(v)
	}
	return c
}

func (c *cluster) start(v *voter) {
	config := v.config
	config.Listener = v.port.listen()
	v.stop = background(c.t, func(ctx context.Context) {
		if err := resourcemanager.Run(ctx, config); err != nil {
			c.t.Errorf("Run: %v", err)
		}
	})
}

// crash stops a voter with no word to the others.
func (c *cluster) crash(v *voter) {
	v.port.cut()
	v.stop()
}

func (c *cluster) dial(user string, addresses ...string) *api.Client {
	client, err := api.Dial(
		api.ClientConfig{ResourceManagers: addresses, Credentials: c.pki.File(identity.Identity{Role: identity.User, Name: user})})
	check(c.t, err)
	c.t.Cleanup(func() { client.Close() })
	return client
}

func (c *cluster) status() *heddlev1.Cluster {
	c.t.Helper()
	status, err := c.client.Cluster(c.ctx)
	check(c.t, err)
	return status
}

func (c *cluster) leader() *voter {
	c.t.Helper()
	leader := c.status().GetLeader()
	return c.voters[slices.IndexFunc(c.voters, func(v *voter) bool { return c.name(v) == leader })]
}

func (c *cluster) submit(spec *heddlev1.ApplicationSpec) string {
	c.t.Helper()
	response, err := c.client.Submit(c.ctx, spec)
	check(c.t, err)
	return response.GetApplication().GetId()
}

// await watches an application until its status is as wanted.
func (c *cluster) await(id string, wanted func(*heddlev1.Application) bool) {
	c.t.Helper()
	var last *heddlev1.Application
	for app := range c.client.Watch(c.ctx, id) {
		if app != nil {
			last = app
			if wanted(app) {
				return
			}
		}
	}
	c.t.Fatalf("the watch ended at %v", last)
}

func (c *cluster) eventually(what string, holds func() bool) {
	c.t.Helper()
	for !holds() {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-c.ctx.Done():
			c.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

var taskSize = units.Resources(256*units.MiB, units.CPU)

func newSpec(name string) *heddlev1.ApplicationSpec {
	return &heddlev1.ApplicationSpec{
		Name: name, Master: &heddlev1.Launch{Command: []string{"master"}},
		MasterResources: units.Resources(128*units.MiB, 0), LargestContainer: taskSize,
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// background runs work until stop is called or the test ends.
func background(t testing.TB, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// A port lends one real listener to a succession of servers, and hangs up on
// callers in between.
type port struct {
	real net.Listener

	mu       sync.Mutex
	current  *lease
	accepted []net.Conn
}

type lease struct {
	net.Listener
	conns  chan net.Conn
	closed context.Context
	close  context.CancelFunc
}

func newPort(t testing.TB) *port {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	p := &port{real: listener}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			p.pass(conn)
		}
	}()
	return p
}

func (p *port) address() string { return p.real.Addr().String() }

func (p *port) pass(conn net.Conn) {
	p.mu.Lock()
	current := p.current
	p.accepted = append(p.accepted, conn)
	p.mu.Unlock()
	if current == nil {
		conn.Close()
		return
	}
	select {
	case current.conns <- conn:
	case <-current.closed.Done():
		conn.Close()
	}
}

func (p *port) listen() net.Listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current = &lease{Listener: p.real, conns: make(chan net.Conn)}
	p.current.closed, p.current.close = context.WithCancel(context.Background())
	return p.current
}

// cut ends the connections to the server, and lets no more through.
func (p *port) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.accepted {
		conn.Close()
	}
	p.current, p.accepted = nil, nil
}

func (l *lease) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *lease) Close() error {
	l.close()
	return nil
}
