//go:build integration

package frameworks

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/storage"
)

func testTokens(s *site) {
	s.runParallel("missing", func(s *site) {
		var confDir string
		s.user, confDir = s.configure("grace")
		path, _ := s.tokenFile(confDir)
		check(s.t, os.Remove(path))
		s.wantFailure(s.command("yarn", "application", "-list").Wait(), "AccessControlException", "heddle yarn configure")
	})
	s.runParallel("proxy", func(s *site) {
		s.user = s.user.WithEnv("HADOOP_PROXY_USER=grace")
		s.wantFailure(s.command("yarn", "application", "-list").Wait(), "AccessControlException", "HADOOP_PROXY_USER")
	})
	s.runParallel("revoked", func(s *site) {
		s.user, _ = s.configure("edsger")
		s.wantText("the list of nodes", s.command("yarn", "node", "-list").MustSucceed().Stdout, "Total Nodes:3")
		s.cluster.MustRun("revoke", "user", "edsger")
		s.wantFailure(s.command("yarn", "node", "-list").Wait(), "revoked")
	})
}

// tokenFile finds the file in which "heddle yarn configure" has left the user's tokens.
func (s *site) tokenFile(confDir string) (string, []token.Token) {
	s.t.Helper()
	for _, name := range s.user.Files(confDir) {
		path := filepath.Join(confDir, name)
		if tokens, err := token.Unmarshal([]byte(s.user.Read(path))); err == nil && len(tokens) > 0 {
			if mode := must(os.Stat(path))(s.t).Mode(); mode&0o077 != 0 {
				s.t.Errorf("%s has the mode %v", path, mode)
			}
			return path, tokens
		}
	}
	s.t.Fatalf("%s has no tokens", confDir)
	return "", nil
}

// encodings returns the forms in which a secret could be stored.
func encodings(secret []byte) []string {
	forms := []string{string(secret), hex.EncodeToString(secret)}
	// In base64 it may start at any of three offsets within a group.
	for skip := range 3 {
		groups := secret[skip : skip+(len(secret)-skip)/3*3]
		forms = append(forms, base64.StdEncoding.EncodeToString(groups), base64.URLEncoding.EncodeToString(groups))
	}
	return forms
}

// wantNoUserToken searches the cluster's folders, its containers' environments and the staged files for the user's token.
func (s *site) wantNoUserToken() {
	s.t.Helper()
	const largest = 4 << 20 // Larger files are the frameworks' jars.
	path, tokens := s.tokenFile(s.confDir)
	var forms []string
	for _, t := range tokens {
		forms = append(forms, encodings(t.Password)...)
	}
	holdsToken := func(content string) bool {
		return slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(content, form) })
	}
	if !holdsToken(s.user.Read(path)) || !holdsToken(token.Encode(tokens)) {
		s.t.Fatal("the search would miss the token")
	}
	var searched []string
	search := func(name string, content []byte, err error) {
		if err != nil {
			return // Other tests' files and processes come and go.
		}
		searched = append(searched, filepath.Base(name))
		if holdsToken(string(content)) {
			s.t.Errorf("the user's token is in %s", name)
		}
	}
	for _, name := range s.cluster.Files(s.cluster.DevDir) {
		name = filepath.Join(s.cluster.DevDir, name)
		if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() && info.Size() < largest {
			content, err := os.ReadFile(name)
			search(name, content, err)
		}
	}
	for _, p := range s.cluster.Processes() {
		name := fmt.Sprintf("/proc/%d/environ", p.Pid)
		content, err := os.ReadFile(name)
		search(name, append(content, p.Command...), err)
	}
	var searchStaged func(dir storage.Path)
	searchStaged = func(dir storage.Path) {
		entries, _ := s.files.Store.List(s.t.Context(), dir)
		for _, entry := range entries {
			if entry.Mode&fs.ModeDir != 0 {
				searchStaged(entry.Path)
			} else if entry.Size < largest {
				content, err := storage.ReadFile(s.t.Context(), s.files.Store, entry.Path)
				search(entry.Path.String()+" (staged)", content, err)
			}
		}
	}
	searchStaged(s.fs.home)
	searchStaged(s.fs.home.Dir().Dir().Join("tmp", "hadoop-yarn", "staging", s.fs.user))
	if !slices.Contains(searched, "container_tokens") ||
		!slices.Contains(searched, "job.xml (staged)") && !slices.Contains(searched, "__spark_conf__.zip (staged)") {
		s.t.Error("the search has missed the containers' tokens or the staged settings")
	}
}
