package yarnmaster

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestPageOpensOnlyByItsLink(t *testing.T) {
	framework := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			http.Redirect(w, r, "http://"+r.Host+"/jobs/", http.StatusFound)
			return
		}
		fmt.Fprint(w, "page ", r.URL, r.Cookies())
	}))
	defer framework.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p, origin := newPageProxy(listener.Addr().String(), application), "http://"+listener.Addr().String()
	go p.serve(t.Context(), listener)
	jar, _ := cookiejar.New(nil) // It cannot fail.
	browser := http.Client{Jar: jar}
	want := func(url, text string) {
		t.Helper()
		response, err := browser.Get(url)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); !strings.HasPrefix(string(body), text) || response.Request.URL.Host != p.address {
			t.Errorf("%s led to %s and %q, want %q", url, response.Request.URL, body, text)
		}
	}

	link := p.show(strings.TrimPrefix(framework.URL, "http://"))
	want(origin+"/jobs/", "Open this page")
	want(link+"x", "Open this page")
	want(link, "page /jobs/ []")
	want(origin+"/proxy/"+application+"/stages/?id=1", "page /stages/?id=1 []")
	want(p.show(framework.URL+"/ui?dag=2"), "page /ui?dag=2 []")
	if link := p.show("https://a:4040"); link != "https://a:4040" {
		t.Errorf("a page with TLS is linked as %s", link)
	}
	want(origin+"/jobs/", "The framework's page does not answer")
	jar.SetCookies(httptest.NewRequest(http.MethodGet, origin, nil).URL, []*http.Cookie{{Name: p.cookie, Value: "an earlier attempt's"}})
	want(origin+"/jobs/", "Open this page")
}
