package yarnmaster

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/heddle/heddle/internal/base/connlimit"
)

const (
	// tokenParameter carries the proxy's token in the link. From then on a cookie does.
	tokenParameter = "heddle-token"

	maxPageConnections = 128
	maxPageHeaders     = 64 << 10
	pageTimeout        = 30 * time.Second
)

// A pageProxy shows a framework's page to whoever has the application's link, which only those who manage
// the application see. MapReduce and Spark show their pages to no host but that of YARN's proxy.
type pageProxy struct {
	// address is where browsers find it.
	address string
	// prefix is what Spark puts before its links in client mode, whatever it is told.
	prefix        string
	cookie, token string
	page          atomic.Pointer[url.URL]
	proxy         httputil.ReverseProxy
}

func newPageProxy(address, application string) *pageProxy {
	// Browsers send a host's cookies to all its ports, so the name is the application's.
	p := &pageProxy{address: address, prefix: "/proxy/" + application, cookie: "heddle-" + application, token: rand.Text()}
	p.proxy = httputil.ReverseProxy{
		Rewrite: p.rewrite, Transport: &http.Transport{DialContext: p.dial, DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "The framework's page does not answer: "+err.Error(), http.StatusBadGateway)
		},
	}
	return p
}

// show points the proxy at a tracking URL, and returns the link to give out. A page with TLS is linked as it is.
func (p *pageProxy) show(tracking string) string {
	tracking = pageURL(tracking)
	page, err := url.Parse(tracking)
	if err != nil || page.Scheme != "http" {
		p.page.Store(nil)
		return tracking
	}
	p.page.Store(page)
	link, query := *page, page.Query()
	query.Set(tokenParameter, p.token)
	link.Host, link.Path, link.RawQuery = p.address, "/"+strings.TrimPrefix(page.Path, "/"), query.Encode()
	return link.String()
}

// serve returns when ctx ends.
func (p *pageProxy) serve(ctx context.Context, listener net.Listener) {
	server := &http.Server{Handler: p, ReadHeaderTimeout: pageTimeout, IdleTimeout: pageTimeout, MaxHeaderBytes: maxPageHeaders}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.Serve(connlimit.New(maxPageConnections).Listener(listener)) // The application does not depend on its page.
}

func (p *pageProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	isToken := func(text string) bool { return subtle.ConstantTimeCompare([]byte(text), []byte(p.token)) == 1 }
	cookie, err := r.Cookie(p.cookie)
	switch query := r.URL.Query(); {
	case isToken(query.Get(tokenParameter)):
		http.SetCookie(w, &http.Cookie{Name: p.cookie, Value: p.token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		query.Del(tokenParameter)
		next := url.URL{Scheme: "http", Host: r.Host, Path: r.URL.Path, RawQuery: query.Encode()}
		http.Redirect(w, r, next.String(), http.StatusSeeOther)
	case err != nil || !isToken(cookie.Value):
		http.Error(w, `Open this page by the link on the application's page, or in "heddle app status".`, http.StatusForbidden)
	default:
		p.proxy.ServeHTTP(w, r)
	}
}

// rewrite keeps the Host header, so that the framework's redirects lead back here. Without a page the request fails.
func (p *pageProxy) rewrite(r *httputil.ProxyRequest) {
	r.Out.URL.Scheme, r.Out.URL.Host = "http", ""
	if page := p.page.Load(); page != nil {
		r.Out.URL.Host = page.Host
	}
	r.Out.URL.Path, r.Out.URL.RawPath = strings.TrimPrefix(r.In.URL.Path, p.prefix), strings.TrimPrefix(r.In.URL.RawPath, p.prefix)
	// The cookies may be other applications' tokens, or a ResourceManager's.
	r.Out.Header.Del("Cookie")
}

// dial connects from the proxy's own host if it can, since the framework goes by the caller's IP address.
func (p *pageProxy) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(p.address) // It was joined from a host and a port.
	if own, err := net.ResolveTCPAddr(network, net.JoinHostPort(host, "0")); err == nil {
		if conn, err := (&net.Dialer{LocalAddr: own, Timeout: pageTimeout}).DialContext(ctx, network, address); err == nil {
			return conn, nil
		}
	}
	return (&net.Dialer{Timeout: pageTimeout}).DialContext(ctx, network, address)
}
