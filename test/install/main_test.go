//go:build integration && linux

// Package install puts what "make dist" builds on hosts of its own, and follows
// the manual there. It needs root, to run jobs as several Unix users.
package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
	"github.com/heddle/heddle/test/internal/testbed"
)

// Each path is on a file system in memory that ends with the tests.
const (
	release     = "1.2.3"
	dist        = "/run/dist"
	archiveName = "heddle_" + release + "_linux_" + runtime.GOARCH
	packageName = "heddle_" + release + "_" + runtime.GOARCH + ".deb"
)

// needed is fetched before the tests lose the network.
var needed = []func(context.Context) (string, error){peers.InstallS3}

func TestMain(m *testing.M) {
	testbed.MainAsRoot(m, func() error {
		for _, install := range needed {
			if _, err := install(context.Background()); err != nil {
				return err
			}
		}
		return nil
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell runs a script outside the hosts, at the top of the checkout.
func shell(t *testing.T, script string, args ...string) error {
	command := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	command.Dir, command.Env = harness.Root(t), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}

var built struct {
	sync.Once
	err error
}

// released returns the path of one of the files of a release.
func released(t *testing.T, name string) string {
	t.Helper()
	built.Do(func() {
		built.err = shell(t, `deploy/dist.sh "$@"; cd "$1"; sha256sum --check SHA256SUMS`, dist, release, "linux/"+runtime.GOARCH)
	})
	check(t, built.err)
	return filepath.Join(dist, name)
}
