//go:build integration && linux

package install

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// gateway is the test's own address among the hosts.
const gateway = "10.0.0.1"

// A site is some hosts that share a network and nothing else.
type site struct {
	t   *testing.T
	ssh *harness.Sandbox
}

func newSite(t *testing.T, hosts ...string) site {
	t.Helper()
	checkout := harness.Root(t)
	s := site{t, &harness.Sandbox{T: t, Dir: "/run", Binary: filepath.Join(checkout, "test/install/testdata/ssh"), Env: os.Environ()}}
	check(t, shell(t, `ip link add lan up type bridge; ip address add "$1/24" dev lan`, gateway))
	t.Cleanup(func() { check(t, shell(t, "ip link delete lan")) })
	address := func(i int) string { return fmt.Sprint("10.0.0.", 10+i) }
	for i, host := range hosts {
		check(t, shell(t, `test/install/testdata/make-host "$@"`, host, address(i), checkout))
		t.Cleanup(func() { s.switchOff(host) })
		// As on Debian, a host knows itself by an address that no other can reach.
		names := "127.0.0.1 localhost\n127.0.1.1 " + host + "\n"
		for j, other := range hosts {
			if other != host {
				names += address(j) + " " + other + "\n"
			}
		}
		s.ssh.Write(s.path(host, "/etc/hosts"), names)
		s.run(host, "useradd --create-home --user-group ada; useradd --create-home --user-group grace")
	}
	return s
}

func (s site) switchOff(host string) {
	if s.t.Failed() {
		logs, _ := filepath.Glob(s.path(host, "/var/log/heddle-*.log")) // The pattern is sound.
		for _, log := range logs {
			text := s.ssh.Read(log)
			s.t.Logf("the end of %s:\n%s", log, text[max(0, len(text)-6000):])
		}
	}
	check(s.t, shell(s.t, `while pids=$(ip netns pids "$1"); [ "$pids" ]; do kill -KILL $pids || true; done; umount --lazy "$2"`,
		host, s.path(host, "/")))
}

// path is where the test finds one of a host's files.
func (site) path(host, name string) string { return filepath.Join("/run/hosts", host, "root", name) }

// run runs a script at [USER@]HOST, which must succeed, and returns its output.
func (s site) run(at, script string) string {
	s.t.Helper()
	return s.ssh.MustRun(at, script).Stdout
}

// upload puts a file in root's home on a host.
func (s site) upload(file, host string) {
	s.t.Helper()
	check(s.t, shell(s.t, `cp "$@"`, file, s.path(host, "/root")))
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}
