//go:build integration && linux

package install

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// A reader does at a site what the manual says.
type reader struct {
	site
	// blanks fills in what the manual cannot know.
	blanks *strings.Replacer
}

// newReader starts an S3 server that the site's hosts reach, with the manual's buckets.
func newReader(s site) reader {
	t := s.t
	t.Helper()
	store, err := peers.StartS3(t.Context(), t.TempDir())
	check(t, err)
	t.Cleanup(store.Close)
	for _, bucket := range []string{"heddle", "data"} {
		check(t, store.MakeBucket(t.Context(), bucket))
	}
	loopback, err := url.Parse(store.Endpoint)
	check(t, err)
	listener, err := net.Listen("tcp", gateway+":0")
	check(t, err)
	relay := &httptest.Server{Listener: listener, Config: &http.Server{Handler: httputil.NewSingleHostReverseProxy(loopback)}}
	relay.Start()
	t.Cleanup(relay.Close)
	return reader{
		s, strings.NewReplacer("https://s3.example.org", relay.URL, "your-access-key", store.AccessKey, "your-secret-key", store.SecretKey),
	}
}

// follow runs the commands under a heading that are marked for this user, and
// returns their output.
func (r reader) follow(user, page, heading string) string {
	r.t.Helper()
	_, section, _ := strings.Cut(r.ssh.Read(filepath.Join(harness.Root(r.t), "docs", page+".md")), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	block := regexp.MustCompile("(?s)```sh\n# As " + user + " on (\\w+)\n(.*?)```").FindStringSubmatch(section)
	if block == nil {
		r.t.Fatalf("%s has no commands for %s under %q", page, user, heading)
	}
	r.t.Log(heading)
	return r.run(user+"@"+block[1], r.blanks.Replace(block[2]))
}
