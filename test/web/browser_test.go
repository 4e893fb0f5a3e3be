//go:build integration

package web

import (
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/heddle/heddle/test/internal/harness"
)

var (
	screenshots = flag.String("screenshots", "", "save pictures of the pages in this `folder`")
	waiting     = flag.Int("waiting", 60, "how many applications wait while the listings are tested; up to 4,990")
)

// A browser is headless Chromium, driven over WebDriver.
type browser struct {
	*harness.Sandbox
	url string
}

func freePort(s *harness.Sandbox) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.T, err)
	defer listener.Close()
	_, port, _ := strings.Cut(listener.Addr().String(), ":")
	return port
}

func startBrowser(s *harness.Sandbox) *browser {
	chromium, err := exec.LookPath("chromium")
	must(s.T, err)
	port := freePort(s)
	b := &browser{s, "http://127.0.0.1:" + port}
	// Chromium's socket needs a short path, which the sandbox's may not be.
	s.WithBinary("chromedriver").WithEnv("TMPDIR="+os.TempDir()).Start("--port="+port).Await("chromedriver", func() bool {
		return get(b.url+"/status", "") != ""
	})
	args := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking " +
		"--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,1500")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	var session struct{ SessionID string }
	b.call("POST", "/session", map[string]any{"capabilities": map[string]any{"alwaysMatch": map[string]any{
		"unhandledPromptBehavior": "accept", "goog:chromeOptions": map[string]any{"binary": chromium, "args": args},
	}}}, &session)
	b.url += "/session/" + session.SessionID
	s.T.Cleanup(func() { b.call("DELETE", "", nil, nil) })
	return b
}

func (b *browser) call(method, path string, request map[string]any, value any) {
	b.T.Helper()
	var body bytes.Buffer
	if request != nil {
		must(b.T, json.NewEncoder(&body).Encode(request))
	}
	r, err := http.NewRequest(method, b.url+path, &body)
	must(b.T, err)
	response, err := http.DefaultClient.Do(r)
	must(b.T, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		b.T.Fatalf("%s %s: %v %s", method, path, err, answer)
	}
	must(b.T, json.Unmarshal(answer, &struct{ Value any }{value}))
}

func (b *browser) open(url string) {
	began := time.Now()
	b.call("POST", "/url", map[string]any{"url": url}, nil)
	page, _, _ := strings.Cut(url, "?")
	b.T.Logf("%s took %v", page, time.Since(began).Round(time.Millisecond))
}

func (b *browser) run(script string, args ...string) (text string) {
	b.T.Helper()
	b.call("POST", "/execute/sync", map[string]any{"script": script, "args": append([]string{}, args...)}, &text)
	return text
}

func (b *browser) awaitText(selector, want string) {
	b.T.Helper()
	b.Await(want+" in "+selector, func() bool {
		return strings.Contains(b.run("return document.querySelector(arguments[0])?.textContent ?? ''", selector), want)
	})
}

// find waits, since a page comes after the document that fetches it has loaded.
func (b *browser) find(selector string) string {
	b.T.Helper()
	b.Await(selector, func() bool {
		return b.run("return document.querySelector('html:not(.fetching) ' + arguments[0])?.tagName ?? ''", selector) != ""
	})
	var element map[string]string
	b.call("POST", "/element", map[string]any{"using": "css selector", "value": selector}, &element)
	return "/element/" + element["element-6066-11e4-a52e-4f735466cecf"] // The key is WebDriver's.
}

func (b *browser) click(selector string) {
	b.call("POST", b.find(selector)+"/click", map[string]any{}, nil)
}

func (b *browser) shoot(name, selector string) {
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		b.call("POST", "/goog/cdp/execute", map[string]any{
			"cmd": "Emulation.setEmulatedMedia", "params": map[string]any{
				"features": []map[string]string{{"name": "prefers-color-scheme", "value": scheme}},
			},
		}, nil)
		var picture []byte
		b.call("GET", b.find(selector)+"/screenshot", nil, &picture)
		must(b.T, os.WriteFile(filepath.Join(*screenshots, name+"-"+scheme+".png"), picture, 0o666))
	}
}
