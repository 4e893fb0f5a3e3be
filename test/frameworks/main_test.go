//go:build integration

// Package frameworks runs stock MapReduce, Spark, Flink and Tez on Heddle, through its YARN front.
// Their JVMs listen on every interface, so the tests have a network of their own with only loopback.
package frameworks

import (
	"context"
	"errors"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
	"github.com/heddle/heddle/test/internal/testbed"
)

var (
	all   = flag.Bool("all", false, "run every test, and not only one job of each framework")
	local = flag.Bool("local", false, "keep the jobs' files on local disk, which saves starting HDFS")
)

func TestMain(m *testing.M) {
	flag.Parse()
	harness.Patience = 5 * time.Minute
	if err := os.Setenv("JAVA_TOOL_OPTIONS", peers.QuickJVM); err != nil {
		panic(err)
	}
	testbed.MainAfter(m, install)
}

// install fills the cache, in which the tests then find everything without a network.
func install() error {
	ctx := context.Background()
	steps := []func() error{
		func() error { return errorOf(peers.InstallHadoop(ctx)) },
		func() error { return errorOf(peers.InstallDistribution(ctx)) },
		func() error { return errorOf(peers.InstallSpark(ctx)) },
		func() error { return errorOf(peers.InstallFlink(ctx)) },
		func() error { return errorOf(peers.InstallTez(ctx)) },
	}
	if *all {
		steps = append(steps, func() error { return errorOf(peers.InstallS3(ctx)) }, func() error { return errorOf(peers.InstallStorm(ctx)) })
	}
	results := make(chan error)
	for _, step := range steps {
		go func() { results <- step() }()
	}
	var err error
	for range steps {
		err = errors.Join(err, <-results)
	}
	return err
}

// One cluster serves all of these.
func TestFrameworks(t *testing.T) {
	s := newSite(t)
	if *local {
		s.start(s.localDisk())
	} else {
		s.start(s.startHDFS())
	}
	s.run("MapReduce", testMapReduce)
	s.run("Spark", testSpark)
	s.run("Flink", testFlink)
	s.run("Tez", testTez)
	if *all {
		s.run("Shell", testDistributedShell)
		s.run("Endings", testEndings)
		s.run("Tokens", testTokens)
		s.run("Resources", testResources)
		s.run("Faults", testFaults) // It comes last, since it leaves a node dead.
	}
}

func onlyWithAll(t testing.TB) {
	t.Helper()
	if !*all {
		t.Skip("make test-frameworks runs this")
	}
}

func errorOf[T any](_ T, err error) error { return err }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
