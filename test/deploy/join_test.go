package deploy

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/heddle/heddle/test/internal/harness"
)

// join gives a token to heddle join, for files in dir.
func join(s *harness.Sandbox, token, dir string, flags ...string) harness.Result {
	s.T.Helper()
	args := []string{"-c", `exec "$@" <"$0"`, s.Write("token", token), s.Binary, "join", "--dir", dir, "--data-dir", s.Path(dir, "data")}
	return s.WithBinary("sh").Run(append(args, flags...)...)
}

func TestANodeJoinsWithAToken(t *testing.T) {
	s, _, _ := startCluster(t)
	invite := func(name string, flags ...string) string {
		return s.MustRun(append([]string{"node", "invite", name}, flags...)...).Stdout
	}
	refused := func(token, says string) {
		t.Helper()
		if result := join(s, token, "refused"); result.Code == 0 || !strings.Contains(result.Stderr, says) || s.Exists("refused") {
			t.Errorf("want %q, and no files: %v", says, result)
		}
	}
	token := invite("localhost")
	refused("", "must hold the token")
	refused(token[:len(token)/2], "cut short")
	refused(invite("localhost", "--valid-for=1ns"), "expired")
	withdrawn := invite("other")
	s.MustRun("revoke", "node", "other")
	refused(withdrawn, "revoked")

	wrapped := " " + token[:70] + "\r\n" + token[70:]
	asWindowsSavesIt, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(wrapped)
	check(t, err)
	if result := join(s, asWindowsSavesIt, "second", fmt.Sprint("--port=", freePort(t)), "--reserve-memory=1GiB"); result.Code != 0 {
		t.Fatal(result)
	}
	info, err := os.Stat(s.Path("second/nodemanager.pem"))
	check(t, err)
	if info.Mode().Perm() != 0o600 || !strings.Contains(s.Read("second/nodemanager.yaml"), "memory: 1GiB") {
		t.Errorf("the key has mode %v, and the configuration is:\n%s", info.Mode(), s.Read("second/nodemanager.yaml"))
	}
	wantRefused(t, join(s, token, "second"), "never overwritten")
	serve(s, "nodemanager", "second/", "isolation: watch\nusers: {runAs: self}\n")
	awaitNodes(s, 2)

	refused(token, "already joined")
	wantRefused(t, s.Run("node", "invite", "localhost"), "already joined")
	wantRefused(t, s.Run("node", "invite", "../etc"), "not a host name")
	wantRefused(t, s.Run("node", "invite", "third", "--valid-for=25h"), "at most 24h")
	s.MustRun("issue", "user", "ada", "ada", "--config="+managerDir+"resourcemanager.yaml")
	wantRefused(t, s.Run("node", "invite", "third", "--cluster=ada/client.yaml"), "only an admin")
}

func wantRefused(t *testing.T, result harness.Result, says string) {
	t.Helper()
	if result.Code != 1 || !strings.Contains(result.Stderr, says) {
		t.Errorf("want a refusal that says %q: %v", says, result)
	}
}
