// Package web draws a cluster's web pages. They are plain HTML, which one small
// script keeps fresh.
package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzhttp"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

//go:embed static templates
var files embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// A Site is the pages of one ResourceManager.
type Site struct {
	gateway   *gateway.Gateway
	self      string
	members   func() []*heddlev1.ResourceManager
	cookie    string
	templates *template.Template
	usage     usage
}

// New returns the site of the member named self.
func New(toLeader *gateway.Gateway, self string, members func() []*heddlev1.ResourceManager) *Site {
	var addresses []string
	for _, member := range members() {
		addresses = append(addresses, member.GetAddress())
	}
	slices.Sort(addresses)
	// Cookies ignore ports, so clusters that share a host need different names.
	digest := sha256.Sum256([]byte(strings.Join(addresses, " ")))
	return &Site{gateway: toLeader, self: self, members: members, cookie: fmt.Sprintf("heddle-%x", digest[:4]), templates: parseTemplates()}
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

// Register adds the pages to routes.
func (s *Site) Register(routes *http.ServeMux) {
	handle := func(pattern string, handler http.HandlerFunc) {
		routes.Handle(pattern, gzhttp.GzipHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", contentPolicy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Referrer-Policy", "same-origin")
			w.Header().Set("Cache-Control", "no-store")
			ctx, cancel := context.WithTimeout(r.Context(), gateway.Patience)
			defer cancel()
			handler(w, r.WithContext(ctx))
		})))
	}
	handle("GET /static/{file}", http.FileServerFS(files).ServeHTTP)
	handle("GET /signin", s.signIn)
	handle("POST /signout", s.signOut)
	handle("GET /{$}", s.show(s.overview))
	// YARN's clients ask for its front page to learn whether a ResourceManager is of use.
	handle("GET /cluster", s.show(s.overview))
	handle("GET /queues", s.show(queues))
	handle("GET /nodes", s.show(nodes))
	handle("GET /apps", s.show(applications))
	handle("GET /apps/{id}", s.show(application))
	handle("GET /apps/{id}/logs", s.show(logs))
	handle("POST /apps/{id}/kill", s.act(kill))
	handle("POST /nodes/{name}/drain", s.act(drain))
}

func (s *Site) signIn(w http.ResponseWriter, r *http.Request) {
	token, expires, err := s.gateway.Redeem(r.FormValue("ticket"))
	if err != nil {
		s.refuse(w, "", err)
		return
	}
	http.SetCookie(w, &http.Cookie{Name: s.cookie, Value: token, Path: "/", Expires: expires, HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode})
	next := "/"
	if id := r.FormValue("app"); id != "" {
		next = appPath(id)
	}
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (s *Site) signOut(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, &http.Cookie{Name: s.cookie, Path: "/", MaxAge: -1})
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

func (s *Site) admit(r *http.Request) (*gateway.Client, error) {
	if cookie, err := r.Cookie(s.cookie); err == nil {
		return s.gateway.Admit(cookie.Value)
	}
	return s.gateway.Admit(gateway.TokenOf(r))
}

func (s *Site) show(build func(*http.Request, *gateway.Client) (page, error)) http.HandlerFunc {
	return s.signedIn(func(w http.ResponseWriter, r *http.Request, client *gateway.Client) error {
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
	return s.signedIn(func(w http.ResponseWriter, r *http.Request, client *gateway.Client) error {
		next, err := do(r, client)
		if err == nil {
			http.Redirect(w, r, next, http.StatusSeeOther)
		}
		return err
	})
}

func (s *Site) signedIn(serve func(http.ResponseWriter, *http.Request, *gateway.Client) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if client, err := s.admit(r); err != nil {
			s.refuse(w, "", err)
		} else if err := serve(w, r, client); err != nil {
			s.refuse(w, client.User, err)
		}
	}
}

func (s *Site) refuse(w http.ResponseWriter, user string, err error) {
	code := gateway.HTTPStatus(err)
	p := page{template: "error", Title: http.StatusText(code), User: user, Live: code == http.StatusServiceUnavailable, Content: status.Convert(err).Message()}
	if code == http.StatusUnauthorized {
		p.template, p.Title = "signin", "Sign in"
	}
	s.render(w, code, p)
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
