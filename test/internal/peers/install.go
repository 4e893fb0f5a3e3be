// Package peers installs and starts the real programs that Heddle is tested
// with or raced against: Hadoop, HDFS, YARN, Spark, Flink, Tez, DuckDB,
// ClickHouse, Polars, an S3 server and mrjob.
//
// They come from the machine's own package clients (mvn, micromamba, pip) and
// are kept in $HEDDLE_TEST_CACHE, or else in .cache at the top of the checkout.
// Servers listen on loopback only.
package peers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const lockInterval = 100 * time.Millisecond

func cacheDir(ctx context.Context) (string, error) {
	if dir := os.Getenv("HEDDLE_TEST_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout, as HEDDLE_TEST_CACHE is not set: %w", err)
	}
	return filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), ".cache"), nil
}

// install returns the cache's directory of that name, which fill makes unless
// some process has before. It is filled in place, since environments hold their
// own path.
func install(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	cache, err := cacheDir(ctx)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(cache, 0o777); err != nil {
		return "", err
	}
	dir := filepath.Join(cache, name)
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, lockInterval); err != nil {
		return "", fmt.Errorf("wait for another process to install %s: %w", name, err)
	}
	defer lock.Close()
	stamp := filepath.Join(dir, ".installed")
	if _, err := os.Stat(stamp); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", fmt.Errorf("install %s: %w", name, err)
	}
	return dir, os.WriteFile(stamp, nil, 0o666)
}

// run runs a command to its end, and puts its output in the error.
func run(cmd *exec.Cmd) error {
	output, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("install %s and put it on PATH (.ci/install installs or names all that these tests need): %w", cmd.Args[0], err)
	}
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, tail(output))
	}
	return nil
}

func tail(output []byte) []byte { return output[max(0, len(output)-4096):] }
