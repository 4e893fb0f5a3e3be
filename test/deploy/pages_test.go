package deploy

import (
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/cluster/identity"
)

// An audience is whom an HTTP route is for.
type audience int

const (
	anybody audience = iota
	certificateHolders
	ticketHolders
	keyHolders
	users
	owners
	admins
)

var pages = map[string]audience{
	"GET /healthz":       anybody,
	"GET /readyz":        anybody,
	"HEAD /readyz":       anybody,
	"GET /static/{file}": anybody,
	"GET /metrics":       certificateHolders,
	"GET /signin":        ticketHolders,
	"GET /mapOutput":     keyHolders,

	"POST /signout":             users,
	"GET /{$}":                  users,
	"GET /cluster":              users,
	"GET /queues":               users,
	"GET /usage":                users,
	"GET /nodes":                users,
	"GET /apps":                 users,
	"GET /apps/{id}":            users,
	"GET /apps/{id}/logs":       owners,
	"POST /apps/{id}/kill":      owners,
	"POST /nodes/{name}/drain":  admins,
	"GET /nodes/{name}":         users,
	"POST /nodes/{name}/remove": admins,
	"GET /{path...}":            users,

	"GET /prometheus/nodes":                    users,
	"GET /ws/v1/cluster":                       users,
	"GET /ws/v1/cluster/info":                  users,
	"GET /ws/v1/cluster/metrics":               users,
	"GET /ws/v1/cluster/scheduler":             users,
	"GET /ws/v1/cluster/nodes":                 users,
	"GET /ws/v1/cluster/nodes/{id}":            users,
	"GET /ws/v1/cluster/apps":                  users,
	"GET /ws/v1/cluster/apps/{id}":             users,
	"GET /ws/v1/cluster/apps/{id}/appattempts": users,
	"GET /ws/v1/cluster/apps/{id}/state":       users,
	"PUT /ws/v1/cluster/apps/{id}/state":       owners,
}

func TestEveryHTTPRouteHasAnAudience(t *testing.T) {
	// A pattern is known by its method, or else by the call that it is given to. "/" only leads to the others.
	wantListed(t, `"([A-Z]{3,7} /[^"\s]*)"|(?i:handle|handleFunc)\("(/[^"]+)"`, slices.Sorted(maps.Keys(pages)))
}

func (c *target) request(t *testing.T, server identity.Role, pattern string) *http.Request {
	examples := strings.NewReplacer("{$}", "", "{file}", "style.css", "{path...}", "cluster/apps", "{id}", c.job, "{name}", "127.0.0.1")
	method, path, _ := strings.Cut(examples.Replace(pattern), " ")
	at := netip.MustParseAddrPort(c.addresses[server])
	request, err := http.NewRequestWithContext(t.Context(), method,
		fmt.Sprintf("https://%s:%d%s", at.Addr(), at.Port()+1, path), strings.NewReader(`{"state": "KILLED"}`))
	check(t, err)
	return request
}

// An answer has no status if the handshake was refused.
type answer struct {
	StatusCode int
	cookies    []*http.Cookie
	body       string
}

func (a answer) refused() bool {
	return a.StatusCode == 0 || a.StatusCode == http.StatusUnauthorized || a.StatusCode == http.StatusForbidden
}

func (c *target) send(t *testing.T, held *tls.Certificate, request *http.Request) answer {
	t.Helper()
	config := c.showing(held, identity.Node)
	config.VerifyConnection = nil // It is the server's checks that are tested.
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return answer{}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Cookies(), string(body)}
}

// tokens returns good ones for an admin, the job's owner and a stranger, and every kind of bad one.
func (c *target) tokens(asTickets bool) (good, bad map[string]string) {
	sign := func(authority *identity.Authority, role identity.Role, name string, lifetime time.Duration, isTicket bool) string {
		bearer := identity.Bearer{Identity: identity.Identity{Role: role, Name: name}, Enrolled: c.enrolled, Expires: time.Now().Add(lifetime)}
		if isTicket {
			bearer.RedeemBy = bearer.Expires
		}
		return authority.SignBearer(bearer)
	}
	good = map[string]string{}
	for _, name := range []string{"root", "ada", "grace"} {
		good[name] = sign(c.own, identity.User, name, time.Hour, asTickets)
	}
	bad = map[string]string{
		"no":         "",
		"a foreign":  sign(c.foreign, identity.User, "root", time.Hour, asTickets),
		"an expired": sign(c.own, identity.User, "root", -time.Minute, asTickets),
		"a revoked":  sign(c.own, identity.User, "gone", time.Hour, asTickets),
		"a misused":  sign(c.own, identity.User, "root", time.Hour, !asTickets),
	}
	for _, role := range roles {
		if role != identity.User {
			bad["a "+string(role)+"'s"] = sign(c.own, role, "root", time.Hour, asTickets)
		}
	}
	return good, bad
}

func (c *target) tryPages(t *testing.T) {
	c.trySignIn(t)
	for pattern, audience := range pages {
		switch audience {
		case anybody:
			if got := c.send(t, new(tls.Certificate), c.request(t, identity.ResourceManager, pattern)); got.refused() ||
				got.StatusCode >= http.StatusBadRequest {
				t.Errorf("%s answers %d", pattern, got.StatusCode)
			}
		case certificateHolders:
			c.tryCertificates(t, pattern, identity.ResourceManager)
			c.tryCertificates(t, pattern, identity.Node)
		case ticketHolders, keyHolders: // These have tests of their own.
		default:
			c.tryTokens(t, pattern, audience)
		}
	}
}

func (c *target) tryLargeRequests(t *testing.T) {
	for size, want := range map[int]bool{1000 << 10: true, 1100 << 10: false} {
		request := c.request(t, identity.ResourceManager, "GET /healthz")
		request.Header.Set("Padding", strings.Repeat("x", size))
		if got := c.send(t, new(tls.Certificate), request); (got.StatusCode == http.StatusOK) != want {
			t.Errorf("a header of %d bytes is answered with %d", size, got.StatusCode)
		}
	}
}

func (c *target) trySignIn(t *testing.T) {
	signIn := func(ticket string) answer {
		return c.send(t, new(tls.Certificate), c.request(t, identity.ResourceManager, "GET /signin?ticket="+ticket))
	}
	good, bad := c.tokens(true)
	for kind, ticket := range bad {
		if got := signIn(ticket); got.StatusCode != http.StatusUnauthorized || strings.Contains(got.body, "data-token") {
			t.Errorf("signing in with %s ticket gives %v", kind, got)
		}
	}
	if got := signIn(good["ada"]); !strings.Contains(got.body, "data-token") || len(got.cookies) > 0 {
		t.Errorf("signing in gives %v", got)
	}
}

func (c *target) tryCertificates(t *testing.T, pattern string, server identity.Role) {
	if got := c.send(t, certificate(t, c.own, identity.User, "caller", time.Hour),
		c.request(t, server, pattern)); got.StatusCode != http.StatusOK {
		t.Errorf("a %s's %s answers a user with %d", server, pattern, got.StatusCode)
	}
	for kind, held := range c.wrongFor(t, identity.User) {
		if got := c.send(t, held, c.request(t, server, pattern)); !got.refused() {
			t.Errorf("a %s's %s answers %s credentials with %d", server, pattern, kind, got.StatusCode)
		}
	}
}

func (c *target) tryTokens(t *testing.T, pattern string, audience audience) {
	show := func(header, value string) answer {
		request := c.request(t, identity.ResourceManager, pattern)
		request.Header.Set(header, value)
		return c.send(t, new(tls.Certificate), request)
	}
	good, bad := c.tokens(false)
	for kind, token := range bad {
		if got := show("Authorization", "Bearer "+token); got.StatusCode != http.StatusUnauthorized {
			t.Errorf("%s answers %s token with %d", pattern, kind, got.StatusCode)
		}
	}
	for name, allowed := range map[string]bool{"root": true, "ada": audience != admins, "grace": audience == users} {
		if got := show("Authorization", "Bearer "+good[name]); got.refused() == allowed || got.StatusCode >= http.StatusInternalServerError {
			t.Errorf("%s answers %s with %d", pattern, name, got.StatusCode)
		}
	}
}
