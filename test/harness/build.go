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
	built map[string]func() (string, error)
}

// Main runs a package's tests, and then removes the binaries they used.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "heddle-bin-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binaries.dir, binaries.built = dir, map[string]func() (string, error){}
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
	binaries.Lock()
	if binaries.built == nil {
		binaries.Unlock()
		t.Fatal("the package's TestMain must call harness.Main")
	}
	if binaries.built[name] == nil {
		binaries.built[name] = sync.OnceValues(func() (string, error) { return build(root, folder, name, tags) })
	}
	once := binaries.built[name]
	binaries.Unlock()
	path, err := once()
	if err != nil {
		t.Fatalf("build %s: %v", folder, err)
	}
	return path
}

// build links into the checkout's cache, so that test packages share the work,
// and returns a copy that no later build disturbs.
func build(root, folder, name string, tags []string) (string, error) {
	shared, own := filepath.Join(root, ".cache", "harness", name), filepath.Join(binaries.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(shared), 0o755), os.MkdirAll(filepath.Dir(own), 0o755), touchSources(root)); err != nil {
		return "", err
	}
	lock := flock.New(shared + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	// Copying in a child keeps this process's forks from holding the file open for writing.
	for _, args := range [][]string{
		{"go", "build", "-buildvcs=false", "-tags", strings.Join(tags, ","), "-o", shared, "./" + folder},
		{"cp", shared, own},
	} {
		command := exec.Command(args[0], args[1:]...)
		command.Dir, command.Env = root, append(os.Environ(), "CGO_ENABLED=0")
		if output, err := command.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w\n%s", err, output)
		}
	}
	return own, nil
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
