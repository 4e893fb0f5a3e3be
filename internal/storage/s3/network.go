package s3

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/heddle/heddle/internal/storage/internal/remote"
)

const (
	// maxShippedBundle is the size up to which a CA bundle goes to tasks whole. A
	// system's bundle is larger than a variable may be.
	maxShippedBundle = 8 << 10
	// maxAnswer bounds every response but a download. A page of the longest keys takes about 3 MiB.
	maxAnswer = 16 << 20
	// keptConnections is how many idle connections a bucket keeps.
	keptConnections = 2 * parallelism
	idleTimeout     = time.Minute
)

// Network is what lies between a process and the server.
type Network struct {
	// Authorities are certificates in PEM that are trusted beside the system's, or
	// in their place if OnlyAuthorities is set.
	Authorities     string `json:"authorities,omitempty"`
	OnlyAuthorities bool   `json:"onlyAuthorities,omitempty"`
	// ownAuthorities says that this machine may trust what others do not.
	ownAuthorities bool
	Proxy          Proxy `json:"proxy,omitzero"`
}

// Proxy holds the variables HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
type Proxy struct {
	HTTP   string `json:"http,omitempty"`
	HTTPS  string `json:"https,omitempty"`
	Except string `json:"except,omitempty"`
}

// String keeps a proxy's password out of whatever prints settings.
func (Proxy) String() string { return "[hidden]" }

// WithVariables returns p with each of its variables that is set in an environment replaced.
func (p Proxy) WithVariables(getenv func(string) string) Proxy {
	get := func(name, otherwise string) string {
		return cmp.Or(getenv(name), getenv(strings.ToLower(name)), otherwise)
	}
	return Proxy{get("HTTP_PROXY", p.HTTP), get("HTTPS_PROXY", p.HTTPS), get("NO_PROXY", p.Except)}
}

func loadNetwork(getenv func(string) string, awsBundle string) (Network, error) {
	n := Network{Proxy: Proxy{}.WithVariables(getenv), OnlyAuthorities: awsBundle != ""}
	bundle := cmp.Or(awsBundle, getenv("SSL_CERT_FILE"))
	n.ownAuthorities = bundle != "" || getenv("SSL_CERT_DIR") != ""
	if bundle == "" {
		return n, nil
	}
	data, err := os.ReadFile(bundle)
	// Only certificates are kept, as the file may hold a private key too.
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			n.Authorities += encodeCertificate(block.Bytes)
		}
	}
	switch {
	case awsBundle == "": // Go too passes over an SSL_CERT_FILE that it cannot use
	case err != nil:
		return n, fmt.Errorf("read the AWS CA bundle: %w", err)
	case n.Authorities == "":
		return n, fmt.Errorf("the AWS CA bundle %s has no certificate in PEM form", bundle)
	}
	return n, nil
}

func encodeCertificate(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// A transport is the SDK's HTTP client. It follows no redirect, since that needs a new signature.
type transport struct {
	*http.Transport
	// roots has, in PEM, each authority that has vouched for a server.
	roots sync.Map
}

func newTransport(n Network) *transport {
	proxy := (&httpproxy.Config{HTTPProxy: n.Proxy.HTTP, HTTPSProxy: n.Proxy.HTTPS, NoProxy: n.Proxy.Except}).ProxyFunc()
	t := &transport{}
	t.Transport = &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DialContext:         remote.Dial,
		TLSClientConfig:     &tls.Config{RootCAs: n.pool(), VerifyConnection: t.noteRoot},
		MaxIdleConnsPerHost: keptConnections,
		IdleConnTimeout:     idleTimeout,
		DisableCompression:  true,
	}
	return t
}

// pool returns nil for the system's authorities.
func (n Network) pool() *x509.CertPool {
	if n.Authorities == "" {
		return nil
	}
	pool := x509.NewCertPool()
	if !n.OnlyAuthorities {
		if system, err := x509.SystemCertPool(); err == nil {
			pool = system
		}
	}
	pool.AppendCertsFromPEM([]byte(n.Authorities))
	return pool
}

func (t *transport) noteRoot(state tls.ConnectionState) error {
	for _, chain := range state.VerifiedChains {
		t.roots.Store(encodeCertificate(chain[len(chain)-1].Raw), nil)
	}
	return nil
}

// export returns n with the authorities that another machine needs.
func (t *transport) export(n Network) Network {
	if !n.ownAuthorities {
		return n
	}
	if len(n.Authorities) > maxShippedBundle {
		n.Authorities = ""
	}
	for key := range t.roots.Range {
		if root, _ := key.(string); !strings.Contains(n.Authorities, root) {
			n.Authorities += root
		}
	}
	return n
}

// Do reads every response but a download at once, so that one that breaks off
// counts as a failure of the network and is tried again.
func (t *transport) Do(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTrip(request)
	if err != nil || response.StatusCode < 300 && request.URL.Query().Get("x-id") == "GetObject" {
		return response, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
