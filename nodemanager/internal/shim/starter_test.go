package shim

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "exit-early" {
		os.Exit(3)
	}
	Init()
	os.Exit(m.Run())
}

// stocked waits for a full reserve, and returns it. No other shim may be running.
func stocked(t *testing.T, s *Starter) []*process.Process {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); len(s.spares) < spareShims; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("there are %d spare shims, want %d", len(s.spares), spareShims)
		}
	}
	spares := ownChildren(t)
	if len(spares) != spareShims {
		t.Fatalf("%d processes are in reserve, want %d", len(spares), spareShims)
	}
	return spares
}

func ownChildren(t *testing.T) []*process.Process {
	t.Helper()
	children, err := (&process.Process{Pid: int32(os.Getpid())}).Children()
	if err != nil {
		t.Fatal(err)
	}
	return children
}

func runExiting(t *testing.T, s *Starter, code int32) {
	t.Helper()
	mark := fmt.Sprintf("MARK=%s-%d-%d", t.Name(), os.Getpid(), code)
	shim, err := s.Start(Spec{
		Dir: t.TempDir(), WorkDir: t.TempDir(), LogLimit: 1 << 20,
		Command: []string{"/bin/sh", "-c", fmt.Sprint("exit ", code)}, Environment: []string{mark}, Mark: mark,
	})
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := shim.Wait(t.Context(), nil)
	if err != nil || outcome.Cause != heddlev1.ExitCause_EXIT_CAUSE_EXITED || outcome.Code != code {
		t.Fatalf("the outcome is %+v and the error %v, want an exit with %d", outcome, err, code)
	}
}

func TestSparesAreReplacedAndEndWithTheStarter(t *testing.T) {
	s := NewStarter("test")
	stocked(t, s)
	for code := range int32(3 * spareShims) {
		runExiting(t, s, code)
	}
	stocked(t, s)
	s.Close()
	if left := ownChildren(t); len(left) > 0 {
		t.Errorf("the spare shims %v outlived their starter", left)
	}
}

func TestKilledSparesCostNoContainer(t *testing.T) {
	s := NewStarter("test")
	defer s.Close()
	for _, spare := range stocked(t, s) {
		if err := spare.Kill(); err != nil {
			t.Fatal(err)
		}
	}
	for code := range int32(spareShims + 1) {
		runExiting(t, s, code)
	}
}

func TestAProgramThatExitsBeforeInitGivesItsStatus(t *testing.T) {
	s := NewStarter("exit-early")
	defer s.Close()
	if _, err := s.Start(Spec{}); !errors.Is(err, ExitError{3}) {
		t.Errorf("got %v", err)
	}
}
