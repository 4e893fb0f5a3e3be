package service_test

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/identity"
	"github.com/heddle/heddle/internal/identity/identitytest"
	"github.com/heddle/heddle/internal/service"
)

func TestOnlyHealthIsOpenByDefault(t *testing.T) {
	cluster := identitytest.New(t)
	user := cluster.Credentials(identity.Identity{Role: identity.User, Name: "prometheus"}).ClientTLS(identity.Node)
	anonymous := user.Clone()
	anonymous.Certificates = nil

	for name, c := range map[string]struct {
		config     service.HTTPConfig
		signedIn   bool
		path, body string
		status     int
	}{
		"health":            {path: "/healthz", status: 200, body: "ok"},
		"readiness":         {path: "/readyz", status: 503, body: "no leader"},
		"anonymous metrics": {path: "/metrics", status: 403, body: "openMetrics"},
		"a user's metrics":  {signedIn: true, path: "/metrics", status: 200, body: "go_goroutines"},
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
