// Package testbed runs clusters whose hosts can crash, freeze, fill their disks
// and lose their links. Each host is a network namespace, and its disks are small
// file systems in memory. It needs Linux, util-linux, iproute2 and nftables.
//
// A package that uses it calls [Main] from its TestMain.
package testbed

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// outerVariable names the namespaces that the tests were started in.
const outerVariable = "HEDDLE_TESTBED_OUTER"

// isolated is set once it is safe to mount, route and filter.
var isolated bool

// Main runs a package's tests in namespaces of their own, so that they cannot
// touch the machine's network, mounts or processes, and nothing outlives them.
func Main(m *testing.M) { runIsolated(m, nil, "--user", "--map-root-user") }

// MainAfter is [Main] for tests that fetch something, which it does while the network is still in reach.
func MainAfter(m *testing.M, fetch func() error) { runIsolated(m, fetch, "--user", "--map-root-user") }

// MainAsRoot is [Main] for tests that need several Unix users, and so must be
// started by root. It calls fetch while the network is still in reach.
func MainAsRoot(m *testing.M, fetch func() error) { runIsolated(m, fetch) }

func runIsolated(m *testing.M, fetch func() error, options ...string) {
	if err := isolate(fetch, options); err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		os.Exit(1)
	}
	isolated = true
	harness.Main(m)
}

func isolate(fetch func() error, options []string) error {
	var own []string
	for _, kind := range []string{"net", "uts", "mnt", "pid"} {
		link, err := os.Readlink("/proc/self/ns/" + kind)
		if err != nil {
			return fmt.Errorf("these tests need Linux namespaces: %w", err)
		}
		own = append(own, link)
	}
	outer := strings.Fields(os.Getenv(outerVariable))
	if len(outer) == 0 {
		if fetch != nil {
			if err := fetch(); err != nil {
				return err
			}
		}
		return startAgainInside(own, options)
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	isUp := func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 }
	if slices.ContainsFunc(interfaces, isUp) || slices.ContainsFunc(own, func(ns string) bool { return slices.Contains(outer, ns) }) {
		return fmt.Errorf("%s is set, but the namespaces are not new", outerVariable)
	}
	// "ip netns" keeps its names under /run.
	if err := run("", "mount", "-t", "tmpfs", "testbed", "/run"); err != nil {
		return err
	}
	// A JVM gives others the address of its host's name, which must be in reach.
	return errors.Join(run("", "ip", "link", "set", "lo", "up"), run("", "hostname", "localhost"),
		os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0))
}

func startAgainInside(outer, options []string) error {
	// Listing fetches any module that is missing, which cannot be done inside.
	if err := run("", "go", "list", "-deps", "github.com/heddle/heddle/cmd/heddle"); err != nil {
		return err
	}
	// Debian keeps ip and nft off an ordinary user's path.
	if err := errors.Join(os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin"),
		os.Setenv(outerVariable, strings.Join(outer, " "))); err != nil {
		return err
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return err
	}
	// The shell stays, as process 1, to reap orphans.
	return syscall.Exec(unshare, slices.Concat([]string{"unshare"}, options, []string{
		"--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-c", `"$@"; exit $?`, "sh",
	}, os.Args), os.Environ())
}

func run(stdin string, args ...string) error {
	_, err := output(stdin, args...)
	return err
}

func output(stdin string, args ...string) (string, error) {
	command := exec.Command(args[0], args[1:]...)
	var stderr strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, stderr.String())
	}
	return string(stdout), nil
}
