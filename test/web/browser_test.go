//go:build integration

package web

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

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
		"--disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars --window-size=1280,1500")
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
	b.call("POST", "/url", map[string]any{"url": url}, nil)
}

func (b *browser) run(script string, args ...string) (text string) {
	b.T.Helper()
	b.call("POST", "/execute/sync", map[string]any{"script": script, "args": append([]string{}, args...)}, &text)
	return text
}

func (b *browser) awaitText(selector, want string) {
	b.T.Helper()
	b.Await(want+" in "+selector, func() bool {
		return strings.Contains(b.text(selector), want)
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

// press types a key into whatever has the focus.
func (b *browser) press(key string) {
	b.call("POST", "/actions", map[string]any{"actions": []any{map[string]any{
		"type": "key", "id": "keyboard", "actions": []map[string]string{{"type": "keyDown", "value": key}, {"type": "keyUp", "value": key}},
	}}}, nil)
}

// text gives that of the first match, with its spaces collapsed.
func (b *browser) text(selector string) string {
	b.T.Helper()
	return strings.Join(strings.Fields(b.run("return document.querySelector(arguments[0])?.textContent ?? ''", selector)), " ")
}

func (b *browser) holds(expression string) bool {
	b.T.Helper()
	return b.run("return String(Boolean("+expression+"))") == "true"
}

func (b *browser) await(expression string) {
	b.T.Helper()
	b.Await(expression, func() bool { return b.holds(expression) })
}

func (b *browser) require(expression string) {
	b.T.Helper()
	if !b.holds(expression) {
		b.T.Errorf("this does not hold at %s: %s", b.run("return location.href"), expression)
	}
}

func (b *browser) devTools(command string, params map[string]any, result any) {
	b.T.Helper()
	b.call("POST", "/goog/cdp/execute", map[string]any{"cmd": command, "params": params}, result)
}

const desktop, phone = 1280, 390

func (b *browser) resize(width int) { b.resizeTo(width, 800) }

func (b *browser) resizeTo(width, height int) {
	b.devTools("Emulation.setDeviceMetricsOverride",
		map[string]any{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// picture is a PNG of an element, even of the part that is out of view.
func (b *browser) picture(selector string) []byte {
	var clip map[string]any
	must(b.T, json.Unmarshal([]byte(b.run(`const box = document.querySelector(arguments[0]).getBoundingClientRect();
		return JSON.stringify({x: box.x + scrollX, y: box.y + scrollY, width: box.width, height: Math.min(box.height, 3000), scale: 1})`,
		selector)), &clip))
	var shot struct{ Data []byte }
	b.devTools("Page.captureScreenshot", map[string]any{"clip": clip, "captureBeyondViewport": true}, &shot)
	return shot.Data
}

// unreadable names what needs scrolling sideways, other than a graph, and short links that are broken over lines.
const unreadable = `
	const wide = [document.documentElement, ...document.querySelectorAll(".card:not(#graph)")].
		filter((e) => e.scrollWidth > e.clientWidth + 1);
	const broken = [...document.querySelectorAll("td a")].
		filter((a) => /^\w+-?\d?$/.test(a.text) && a.text.length < 12 && a.getClientRects().length > 1);
	return [...wide, ...broken].map((e) => e.outerHTML.slice(0, 200)).join("\n")`

// inspect checks that the page can be read on a phone, and saves pictures of an element if asked to.
func (b *browser) inspect(name, selector string) {
	b.T.Helper()
	b.find(selector)
	for _, width := range []int{phone, desktop} {
		b.resize(width)
		if found := b.run(unreadable); found != "" {
			b.T.Errorf("%d pixels wide, the page %q has no room for:\n%s", width, name, found)
		}
		if *screenshots == "" {
			continue
		}
		for _, scheme := range []string{"dark", "light"} {
			b.devTools("Emulation.setEmulatedMedia",
				map[string]any{"features": []map[string]string{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
			must(b.T, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), b.picture(selector), 0o666))
		}
	}
}
