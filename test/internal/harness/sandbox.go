package harness

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. It is a guard against hangs, not a measure of speed.
var Patience = 90 * time.Second

// A Sandbox is a folder in which commands run, cut off from the user's own
// configuration and cache. The test fails if a process outlives it.
type Sandbox struct {
	T testing.TB
	// Dir is the commands' working directory.
	Dir string
	// Binary is the program that Run and Start call.
	Binary string
	// Env is the commands' whole environment.
	Env []string
}

// New makes a sandbox for heddle, built with these tags.
func New(t testing.TB, tags ...string) *Sandbox {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s := &Sandbox{T: t, Dir: dir, Binary: Binary(t, tags...)}
	s.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"HEDDLE_", "HADOOP_", "AWS_", "XDG_"},
			func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	s.Env = append(s.Env, "HOME="+s.Path("home"))
	t.Cleanup(s.AwaitNoProcesses)
	return s
}

// For returns the same sandbox for use in a subtest.
func (s *Sandbox) For(t testing.TB) *Sandbox {
	derived := *s
	derived.T = t
	return &derived
}

// WithEnv returns the same sandbox with more variables, each as NAME=value.
func (s *Sandbox) WithEnv(variables ...string) *Sandbox {
	derived := *s
	derived.Env = slices.Concat(s.Env, variables)
	return &derived
}

// WithBinary returns the same sandbox with another program to call.
func (s *Sandbox) WithBinary(path string) *Sandbox {
	derived := *s
	derived.Binary = path
	return &derived
}

// Path makes a name within the sandbox absolute. An absolute one stays as it is.
func (s *Sandbox) Path(names ...string) string {
	if path := filepath.Join(names...); filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.Dir, filepath.Join(names...))
}

// Write makes a file and its parents, and returns its path.
func (s *Sandbox) Write(name, content string) string {
	s.T.Helper()
	path := s.Path(name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o755))
	s.must(os.WriteFile(path, []byte(content), 0o644))
	return path
}

// Read returns a file's content.
func (s *Sandbox) Read(name string) string {
	s.T.Helper()
	content, err := os.ReadFile(s.Path(name))
	s.must(err)
	return string(content)
}

// Exists reports whether there is anything at name.
func (s *Sandbox) Exists(name string) bool {
	_, err := os.Lstat(s.Path(name))
	return err == nil
}

// Output returns a job's part files, joined in name order. The test fails
// unless the output is marked whole.
func (s *Sandbox) Output(dir string) string {
	s.T.Helper()
	if !s.Exists(filepath.Join(dir, "_SUCCESS")) {
		s.T.Fatalf("%s has no _SUCCESS", dir)
	}
	return s.Parts(dir)
}

// Parts is Output for a folder within an output.
func (s *Sandbox) Parts(dir string) string {
	s.T.Helper()
	entries, err := os.ReadDir(s.Path(dir))
	s.must(err)
	var joined strings.Builder
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "part-") {
			joined.WriteString(s.Read(filepath.Join(dir, entry.Name())))
		}
	}
	return joined.String()
}

// Files lists all but the folders and outputs' fingerprints below dir, by relative path. A missing dir has none.
func (s *Sandbox) Files(dir string) []string {
	var names []string
	// Entries may vanish under the walk, and then they do not count.
	_ = fs.WalkDir(os.DirFS(s.Path(dir)), ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".files-") {
			names = append(names, name)
		}
		return nil
	})
	return names
}

// Scratch lists the embedded clusters' workspaces and the unpublished outputs
// anywhere in the sandbox.
func (s *Sandbox) Scratch() []string {
	var names []string
	_ = fs.WalkDir(os.DirFS(s.Dir), ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && (strings.HasPrefix(entry.Name(), "heddle-run-") || strings.HasPrefix(entry.Name(), ".heddle-")) {
			names = append(names, name)
			return fs.SkipDir
		}
		return nil
	})
	return names
}

// AssertNoScratch fails the test if Scratch finds anything.
func (s *Sandbox) AssertNoScratch() {
	s.T.Helper()
	if left := s.Scratch(); len(left) > 0 {
		s.T.Errorf("left behind: %q", left)
	}
}

// Await waits until a condition holds, and otherwise ends the test.
func (s *Sandbox) Await(what string, holds func() bool) {
	s.T.Helper()
	if !eventually(Patience, holds) {
		s.T.Fatalf("waited %v for %s", Patience, what)
	}
}

func eventually(patience time.Duration, holds func() bool) bool {
	deadline := time.Now().Add(patience)
	for pause := 2 * time.Millisecond; !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func (s *Sandbox) must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}
