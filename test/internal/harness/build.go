// Package harness runs the real heddle binary for tests: commands, embedded
// jobs and development clusters, all inside a folder of the test's own.
//
// A package that uses it calls [Main] from its TestMain.
package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

var binaries struct {
	sync.Mutex
	dir   string
	built map[string]func() error
}

// Main runs a package's tests, and then removes the binaries they used.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "heddle-bin-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binaries.dir, binaries.built = dir, map[string]func() error{}
	m.Run()
}

// Binary returns the path of heddle, built once with these build tags.
func Binary(t testing.TB, tags ...string) string {
	t.Helper()
	return Build(t, "cmd/heddle", tags...)
}

// Build is [Binary] for any main package, named by its folder in the checkout.
func Build(t testing.TB, folder string, tags ...string) string {
	t.Helper()
	root := Root(t)
	name := filepath.Join(strings.Join(append([]string{"build"}, tags...), "-"), folder)
	return buildOnce(t, name, func(own string) error {
		// Linking into the checkout's cache lets test packages share the work.
		shared := filepath.Join(root, ".cache", "harness", name)
		if err := os.MkdirAll(filepath.Dir(shared), 0o755); err != nil {
			return err
		}
		lock := flock.New(shared + ".lock")
		if err := lock.Lock(); err != nil {
			return err
		}
		defer lock.Close()
		if err := runIn(root, "go", "build", "-buildvcs=false", "-tags", strings.Join(tags, ","), "-o", shared, "./"+folder); err != nil {
			return err
		}
		// Copying in a child keeps this process's forks from holding the file open for writing.
		return runIn(root, "cp", shared, own)
	})
}

// BuildOutside builds a copy of a main package as a user would: in a module of
// its own, outside the checkout.
func BuildOutside(t testing.TB, folder string) string {
	t.Helper()
	root := Root(t)
	return buildOnce(t, filepath.Join("outside", folder), func(own string) error {
		module := own + "-module"
		if err := os.CopyFS(module, os.DirFS(filepath.Join(root, folder))); err != nil {
			return err
		}
		return buildModule(root, module, own)
	})
}

// BuildSource is [BuildOutside] for the text of a main package's one file. It builds anew at each call.
func BuildSource(t testing.TB, source string) string {
	t.Helper()
	module := t.TempDir()
	binary := filepath.Join(module, "job")
	err := os.WriteFile(filepath.Join(module, "main.go"), []byte(source), 0o644)
	if err == nil {
		err = buildModule(Root(t), module, binary)
	}
	if err != nil {
		t.Fatalf("build a job: %v", err)
	}
	return binary
}

// buildModule makes a module of the main package in dir, with the checkout at root as Heddle, and builds it.
func buildModule(root, dir, binary string) error {
	const heddle = "github.com/heddle/heddle"
	for _, args := range [][]string{
		{"cp", filepath.Join(root, "go.sum"), "."}, // With it, nothing has to be looked up.
		{"go", "mod", "init", "example.com/job"},
		{"go", "mod", "edit", "-require", heddle + "@v0.0.0", "-replace", heddle + "=" + root},
		{"go", "build", "-mod=mod", "-buildvcs=false", "-o", binary},
	} {
		if err := runIn(dir, args...); err != nil {
			return err
		}
	}
	return nil
}

// BuildCommit builds heddle as it was at a commit of the checkout, as the release of that name.
func BuildCommit(t testing.TB, commit, release string) string {
	t.Helper()
	root := Root(t)
	return buildOnce(t, filepath.Join("releases", commit), func(own string) error {
		// The same folder each time lets the build cache serve the next run.
		source := filepath.Join(root, ".cache", "releases", commit)
		if err := os.MkdirAll(source, 0o755); err != nil {
			return err
		}
		if err := runIn(root, "git", "archive", "--output", own+".tar", commit); err != nil {
			return err
		}
		if err := runIn(source, "tar", "-xf", own+".tar"); err != nil {
			return err
		}
		const flags = "-s -w -X github.com/heddle/heddle/internal/version.release="
		return runIn(source, "go", "build", "-buildvcs=false", "-ldflags", flags+release, "-o", own, "./cmd/heddle")
	})
}

func buildOnce(t testing.TB, name string, build func(path string) error) string {
	t.Helper()
	if binaries.dir == "" {
		t.Fatal("the package's TestMain must call harness.Main")
	}
	root, path := Root(t), filepath.Join(binaries.dir, name)
	binaries.Lock()
	if binaries.built[name] == nil {
		binaries.built[name] = sync.OnceValue(func() error {
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), touchSources(root)); err != nil {
				return err
			}
			return build(path)
		})
	}
	once := binaries.built[name]
	binaries.Unlock()
	if err := once(); err != nil {
		t.Fatalf("build %s: %v", name, err)
	}
	return path
}

func runIn(dir string, args ...string) error {
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}

// touchSources tells "go test" that its cached results depend on all the code,
// which it cannot see from the test's imports.
func touchSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			err = filepath.SkipDir
		case filepath.Ext(path) == ".go" || entry.Name() == "go.mod":
			_, err = os.Stat(path)
		}
		return err
	})
}

var root = sync.OnceValues(func() ([]byte, error) { return exec.Command("go", "env", "GOMOD").Output() })

// Root is the folder of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	modFile, err := root()
	if err != nil {
		t.Fatalf("find the checkout: %v", err)
	}
	return filepath.Dir(strings.TrimSpace(string(modFile)))
}
