package peers

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
)

// An S3Hook handles one request in the server's place. It may answer it, change
// it, hold it, or pass it on to server. Requests come concurrently.
type S3Hook func(w http.ResponseWriter, r *http.Request, server http.Handler)

// An S3Proxy stands before an [S3] server, on loopback, to inject faults.
type S3Proxy struct {
	*httptest.Server
	hook        atomic.Pointer[S3Hook]
	connections atomic.Int64
}

// Proxy returns a running proxy. With a nil hook it passes every request on.
func (s *S3) Proxy(hook S3Hook) *S3Proxy {
	p := s.UnstartedProxy(hook)
	p.Start()
	return p
}

// UnstartedProxy is Proxy for a caller that starts it with TLS.
func (s *S3) UnstartedProxy(hook S3Hook) *S3Proxy {
	quiet := log.New(io.Discard, "", 0)
	server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Endpoint[len("http://"):]})
	server.ErrorLog = quiet
	p := &S3Proxy{}
	p.SetHook(hook)
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hook := *p.hook.Load(); hook != nil {
			hook(w, r, server)
		} else {
			server.ServeHTTP(w, r)
		}
	}))
	p.Config.ErrorLog = quiet
	p.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.connections.Add(1)
		}
	}
	return p
}

// SetHook replaces the hook for the requests to come.
func (p *S3Proxy) SetHook(hook S3Hook) { p.hook.Store(&hook) }

// Connections returns how many connections the proxy has accepted.
func (p *S3Proxy) Connections() int { return int(p.connections.Load()) }

// HoldBack takes a request out of the network. It reaches the server when deliver
// is called, even if its sender has gone by then, and deliver returns the answer.
func HoldBack(r *http.Request, server http.Handler) (deliver func() *httptest.ResponseRecorder, _ error) {
	body, err := io.ReadAll(r.Body)
	held := r.Clone(context.Background())
	return func() *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		held.Body = io.NopCloser(bytes.NewReader(body))
		server.ServeHTTP(answer, held)
		return answer
	}, err
}

// RefuseS3 answers a request with an error in S3's form.
func RefuseS3(w http.ResponseWriter, r *http.Request, status int, code, message string) {
	_, _ = io.Copy(io.Discard, r.Body) // or the client may see a reset in place of the answer
	var escaped bytes.Buffer
	_ = xml.EscapeText(&escaped, []byte(message))
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, &escaped)
}
