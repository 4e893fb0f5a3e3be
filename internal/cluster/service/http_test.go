package service_test

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/service"
)

func TestOnlyHealthIsOpenByDefault(t *testing.T) {
	cluster := identitytest.New(t)
	user := cluster.Credentials(identity.Identity{Role: identity.User, Name: "prometheus"}).ClientTLS(identity.Node)
	anonymous := user.Clone()
	anonymous.Certificates = nil

	for name, c := range map[string]struct {
		config      service.HTTPConfig
		signedIn    bool
		justStarted bool
		path, body  string
		status      int
	}{
		"health":            {path: "/healthz", status: 200, body: "ok"},
		"readiness":         {path: "/readyz", status: 503, body: "no leader"},
		"anonymous metrics": {path: "/metrics", status: 403, body: "openMetrics"},
		"a user's metrics":  {signedIn: true, path: "/metrics", status: 200, body: "go_goroutines"},
		"metrics too soon":  {signedIn: true, justStarted: true, path: "/metrics", status: 503, body: "revoked"},
		"plaintext metrics": {config: service.HTTPConfig{Plaintext: true}, path: "/metrics", status: 403},
		"open metrics":      {config: service.HTTPConfig{Plaintext: true, OpenMetrics: true}, path: "/metrics", status: 200},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.Listen = "127.0.0.1:0"
			listener, err := net.Listen("tcp", c.config.Listen)
			if err != nil {
				t.Fatal(err)
			}
			endpoint := service.Endpoint{
				Config:      c.config,
				Credentials: cluster.Credentials(identity.Identity{Role: identity.Node, Name: "node-1"}),
				Metrics:     service.NewRegistry(),
				Ready:       func() error { return errors.New("no leader") },
				Log:         slog.New(slog.DiscardHandler),
			}
			if !c.justStarted {
				endpoint.Credentials.SetRevocations(new(heddlev1.Revocations))
			}
			served := make(chan error, 1)
			go func() { served <- endpoint.Serve(t.Context(), listener) }()
			t.Cleanup(func() {
				if err := <-served; err != nil {
					t.Error(err)
				}
			})

			transport := &http.Transport{TLSClientConfig: anonymous}
			if c.signedIn {
				transport.TLSClientConfig = user
			}
			host, port, _ := net.SplitHostPort(listener.Addr().String())
			response, err := (&http.Client{Transport: transport}).Get(c.config.URL(host, port) + c.path)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			if err != nil || response.StatusCode != c.status || !strings.Contains(string(body), c.body) {
				t.Errorf("got %d %.100q, %v; want %d with %q", response.StatusCode, body, err, c.status, c.body)
			}
		})
	}
}

func TestIdleConnectionsMakeWayForACaller(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	endpoint := service.Endpoint{Config: service.HTTPConfig{Plaintext: true}, Log: slog.New(slog.DiscardHandler)}
	served := make(chan error, 1)
	go func() { served <- endpoint.Serve(t.Context(), listener) }()
	t.Cleanup(func() { <-served })

	const limit, excess = 512, 20
	closed := make(chan struct{}, limit+excess)
	for range limit + excess {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		_, _ = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n") // It may be closed already.
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			closed <- struct{}{}
		}()
	}
	deadline := time.After(time.Minute) // An idle connection would last five.
	for range excess {
		select {
		case <-closed:
		case <-deadline:
			t.Fatal("the server holds more connections than its limit")
		}
	}
	for {
		if response, err := http.Get("http://" + listener.Addr().String() + "/healthz"); err == nil {
			response.Body.Close()
			return
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-deadline:
			t.Fatal("a caller is kept out")
		}
	}
}
