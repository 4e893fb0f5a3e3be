// Package web draws a cluster's web pages. They are plain HTML, which two small
// scripts fetch with the session's token and keep fresh.
package web

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

//go:embed static templates
var files embed.FS

// A page may ask any host whether it is ready, since the policy is sent to strangers too, and so names no member.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self' *:*/readyz; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// admitTimeout is how long a page waits for a leader. It is short, since the browser asks again.
const admitTimeout = 4 * time.Second

const noLeader = "No ResourceManager is leading: a majority of them is down, or cannot be reached from here. " +
	"Containers keep running, but nothing new starts."

// A Site is the pages of one ResourceManager.
type Site struct {
	gateway   *gateway.Gateway
	self      string
	members   func() []*heddlev1.ResourceManager
	templates *template.Template
	usage     usage
}

func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(formats).ParseFS(files, "templates/*.html"))
}

// A page is what a template is given.
type page struct {
	template string
	Title    string
	// Section is the tab to mark.
	Section string
	// Live pages keep themselves fresh.
	Live bool
	// MayChange pages have buttons, which the leader would refuse to other viewers.
	MayChange bool
	Content   any

	User, Self string
	Members    []*heddlev1.ResourceManager
}

// Register adds the pages of the ResourceManager named self to routes, and returns
// the sampling of usage, which must run in the background.
func Register(
	routes *http.ServeMux, toLeader *gateway.Gateway, self string, members func() []*heddlev1.ResourceManager,
) func(context.Context) {
	s := &Site{gateway: toLeader, self: self, members: members, templates: parseTemplates()}
	handle := func(pattern string, handler http.HandlerFunc) {
		routes.Handle(pattern, gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", contentPolicy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Referrer-Policy", "same-origin")
			w.Header().Set("Cache-Control", "no-store")
			ctx, cancel := context.WithTimeout(r.Context(), gateway.Timeout)
			defer cancel()
			handler(w, r.WithContext(ctx))
		})))
	}
	handle("GET /static/{file}", http.FileServerFS(files).ServeHTTP)
	handle("GET /signin", s.signIn)
	handle("POST /signout", s.act(signOut))
	handle("GET /{$}", s.show(s.overview))
	// YARN's clients ask for its front page to learn whether a ResourceManager is of use.
	handle("GET /cluster", s.show(s.overview))
	handle("GET /queues", s.show(queues))
	handle("GET /usage", s.show(accounts))
	handle("GET /nodes", s.show(nodes))
	handle("GET /nodes/{name}", s.show(node))
	handle("GET /apps", s.show(applications))
	handle("GET /apps/{id}", s.show(application))
	handle("GET /apps/{id}/logs", s.show(logs))
	handle("POST /apps/{id}/kill", s.act(kill))
	handle("POST /nodes/{name}/drain", s.act(drain))
	handle("POST /nodes/{name}/remove", s.act(remove))
	handle("GET /{path...}", s.act(redirect))
	return s.SampleUsage
}

// A session is what the page that signs in hands to static/session.js.
type session struct{ Token, Next string }

func (s *Site) signIn(w http.ResponseWriter, r *http.Request) {
	token, err := s.gateway.Redeem(r.Context(), r.FormValue("ticket"))
	if err != nil {
		s.refuse(w, nil, err)
		return
	}
	next := "/"
	if id := r.FormValue("app"); id != "" {
		next = appPath(id)
	}
	s.render(w, http.StatusOK, page{template: "session", Title: "Signing in", Content: session{token, next}})
}

func signOut(r *http.Request, client *gateway.Client) (next string, _ error) {
	if err := client.SignOut(r.Context()); err != nil {
		return "", status.Errorf(status.Code(err),
			"This browser has forgotten the session, but the cluster could not end it: %s", explain(err))
	}
	return "/", nil
}

func (s *Site) show(build func(*http.Request, *gateway.Client) (page, error)) http.HandlerFunc {
	return s.signedIn(admitTimeout, func(w http.ResponseWriter, r *http.Request, client *gateway.Client) error {
		p, err := build(r, client)
		if err == nil {
			p.User = client.User
			s.render(w, http.StatusOK, p)
		}
		return err
	})
}

// act does something, and sends the browser on to the page that shows the result.
func (s *Site) act(do func(*http.Request, *gateway.Client) (next string, err error)) http.HandlerFunc {
	return s.signedIn(gateway.Timeout, func(w http.ResponseWriter, r *http.Request, client *gateway.Client) error {
		next, err := do(r, client)
		if err == nil {
			http.Redirect(w, r, next, http.StatusSeeOther)
		}
		return err
	})
}

func (s *Site) signedIn(timeout time.Duration, serve func(http.ResponseWriter, *http.Request, *gateway.Client) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		admitting, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		client, err := s.gateway.Admit(admitting, gateway.TokenOf(r))
		if err == nil {
			err = serve(w, r, client)
		}
		if err != nil {
			s.refuse(w, client, err)
		}
	}
}

func (s *Site) refuse(w http.ResponseWriter, client *gateway.Client, err error) {
	code := gateway.HTTPStatus(err)
	p := page{template: "error", Title: http.StatusText(code), Content: explain(err)}
	if code == http.StatusServiceUnavailable {
		p.Title, p.Live = "No leader", true
	}
	if code == http.StatusUnauthorized {
		p.template, p.Title = "signin", "Sign in"
	} else if client != nil {
		p.User = client.User
	}
	s.render(w, code, p)
}

func explain(err error) string {
	if errors.Is(err, failover.ErrNoLeader) {
		return noLeader
	}
	return status.Convert(err).Message()
}

func (s *Site) render(w http.ResponseWriter, code int, p page) {
	if p.User != "" {
		p.Self, p.Members = s.self, s.members()
	}
	var html bytes.Buffer
	if err := s.templates.ExecuteTemplate(&html, p.template+".html", p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	_, _ = html.WriteTo(w) // The browser has left.
}

// redirect leads from the addresses of YARN's pages, and those with a slash too many, to ours.
func redirect(r *http.Request, _ *gateway.Client) (string, error) {
	section, rest, _ := strings.Cut(strings.TrimPrefix(r.PathValue("path"), "cluster/"), "/")
	item, below, _ := strings.Cut(rest, "/")
	fromYARN := strings.HasPrefix(r.URL.Path, "/cluster/")
	switch {
	case fromYARN && (section == "apps" || section == "nodes"):
		query := r.URL.Query()
		if item != "" {
			query.Set("state", item)
		}
		return (&url.URL{Path: "/" + section, RawQuery: query.Encode()}).String(), nil
	case fromYARN && section == "scheduler":
		return "/queues", nil
	case fromYARN && section == "cluster":
		return "/", nil
	case (fromYARN && section == "app" || section == "proxy") && item != "" && below == "":
		return appPath(item), nil
	case strings.HasSuffix(r.URL.Path, "/"):
		return (&url.URL{Path: "/" + strings.Trim(r.URL.Path, "/"), RawQuery: r.URL.RawQuery}).String(), nil
	default:
		return "", status.Errorf(codes.NotFound, "There is no page at %.200s.", r.URL.Path)
	}
}
