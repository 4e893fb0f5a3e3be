//go:build integration

package frameworks

import (
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"

	"github.com/heddle/heddle/api/heddlev1"
)

// wantPage follows an application's link to its framework's page. It does so from another address
// than the cluster's, since frameworks send all others to YARN's proxy.
func (s *site) wantPage(id, text string) {
	s.t.Helper()
	link := func(app *heddlev1.Application) string { return app.GetSummary().GetEndpoint().GetUrl() }
	url := link(s.cluster.AwaitApp(id, "a link", func(app *heddlev1.Application) bool { return link(app) != "" }))
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 9)}}
	browser := http.Client{
		Transport: &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}, Jar: must(cookiejar.New(nil))(s.t),
	}
	response, err := browser.Do(must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, url, nil))(s.t))
	if err != nil {
		s.t.Errorf("the link %s leads nowhere: %v", url, err)
		return
	}
	defer response.Body.Close()
	s.wantText(response.Request.URL.String(), string(must(io.ReadAll(response.Body))(s.t)), text)
}
