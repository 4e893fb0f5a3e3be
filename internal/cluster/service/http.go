// Package service holds what the ResourceManager and the NodeManager share as
// daemons: their HTTP endpoint and their log.
package service

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/heddle/heddle/internal/base/connlimit"
	"github.com/heddle/heddle/internal/cluster/identity"
)

const (
	// maxRequestSize bounds a request's headers, and again its body.
	maxRequestSize = 1 << 20
	// maxConnections counts them all, since a caller may show a token in one request and none in the next.
	maxConnections = 512
)

// HTTPConfig is the "http" section of a service's configuration.
type HTTPConfig struct {
	// Listen is a host and port. Empty turns the endpoint off.
	Listen string `yaml:"listen,omitempty"`
	// Plaintext serves HTTP instead of HTTPS.
	Plaintext bool `yaml:"plaintext,omitempty"`
	// OpenMetrics serves /metrics to callers with no certificate.
	OpenMetrics bool `yaml:"openMetrics,omitempty"`
	// Certificate is a PEM file with a certificate chain and its key, to serve
	// in place of the cluster's own.
	Certificate string `yaml:"certificate,omitempty"`
}

// URL is where others reach an endpoint that listens on port, or empty if it is off.
func (c HTTPConfig) URL(host, port string) string {
	switch {
	case c.Listen == "":
		return ""
	case c.Plaintext:
		return "http://" + net.JoinHostPort(host, port)
	default:
		return "https://" + net.JoinHostPort(host, port)
	}
}

// NewRegistry makes a registry that already has the process's own metrics.
func NewRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// Truth is the value of a gauge that says whether something holds.
func Truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Endpoint serves /healthz, /readyz and /metrics.
type Endpoint struct {
	Config      HTTPConfig
	Credentials *identity.Credentials
	Metrics     prometheus.Gatherer
	// Ready returns why the service cannot do its work, or nil.
	Ready func() error
	// KnowsRevocations reports whether the service has heard from a leader since
	// it started. Until then it cannot tell whose certificate is void. If nil, it
	// has once its Credentials have been given a list of revocations.
	KnowsRevocations func() bool
	// ForBrowsers, if set, gives the certificate for callers that cannot verify the cluster's own.
	ForBrowsers func() (tls.Certificate, error)
	// Others, if set, serves every other path, and authenticates its own callers.
	Others http.Handler
	Log    *slog.Logger
}

// Serve answers on listener until ctx ends.
func (e Endpoint) Serve(ctx context.Context, listener net.Listener) error {
	listener = connlimit.New(maxConnections).Listener(listener)
	if !e.Config.Plaintext {
		suitBrowsers, err := e.forBrowsers()
		if err != nil {
			return err
		}
		listener = tls.NewListener(listener, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			config := e.Credentials.ServerTLS(identity.User)
			config.ClientAuth = tls.VerifyClientCertIfGiven // Health checks bring none.
			suitBrowsers(hello, config)
			return config, nil
		}})
	}
	server := &http.Server{
		Handler:           http.MaxBytesHandler(e.routes(), maxRequestSize),
		MaxHeaderBytes:    maxRequestSize,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          slog.NewLogLogger(e.Log.Handler(), slog.LevelDebug),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve HTTP: %w", err)
	}
	return nil
}

func (e Endpoint) knowsRevocations() bool {
	if e.KnowsRevocations != nil {
		return e.KnowsRevocations()
	}
	return e.Credentials.Revocations() != nil
}

func (e Endpoint) routes() http.Handler {
	metrics := promhttp.HandlerFor(e.Metrics, promhttp.HandlerOpts{})
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := e.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if !e.Config.OpenMetrics && (r.TLS == nil || len(r.TLS.VerifiedChains) == 0) {
			http.Error(w, "/metrics needs a user's certificate, or http.openMetrics in the configuration", http.StatusForbidden)
			return
		}
		if !e.Config.OpenMetrics {
			if err := e.Credentials.Admits(*r.TLS); err != nil {
				w.Header().Set("Connection", "close")
				http.Error(w, err.Error(), http.StatusForbidden)
				return
			}
			if !e.knowsRevocations() {
				http.Error(w, "no leader has said yet who is revoked", http.StatusServiceUnavailable)
				return
			}
		}
		metrics.ServeHTTP(w, r)
	})
	if e.Others != nil {
		routes.Handle("/", e.Others)
		// A web page whose ResourceManager has died looks for one that is ready. Any site
		// may ask, so the answer has not even the length of the reason.
		routes.HandleFunc("HEAD /readyz", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			if e.Ready() != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	}
	return routes
}

// forBrowsers returns what gives a handshake a certificate that browsers can use,
// since none accepts the cluster's Ed25519 signatures: the configured one, that of
// [Endpoint.ForBrowsers], or else a self-signed one, about which they will warn.
func (e Endpoint) forBrowsers() (func(*tls.ClientHelloInfo, *tls.Config), error) {
	if path := e.Config.Certificate; path != "" {
		pair, err := tls.LoadX509KeyPair(path, path)
		if err != nil {
			return nil, fmt.Errorf("http.certificate: %w", err)
		}
		return func(_ *tls.ClientHelloInfo, config *tls.Config) { config.Certificates = []tls.Certificate{pair} }, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Heddle " + e.Credentials.Name}, NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(1, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return func(hello *tls.ClientHelloInfo, config *tls.Config) {
		if slices.Contains(hello.SignatureSchemes, tls.Ed25519) {
			return
		}
		config.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}
		if e.ForBrowsers != nil {
			// It fails for a service that does not know its own host's name.
			if signed, err := e.ForBrowsers(); err == nil {
				config.Certificates[0] = signed
			}
		}
	}, nil
}
