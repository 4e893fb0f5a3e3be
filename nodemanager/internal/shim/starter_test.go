package shim

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestMain(m *testing.M) {
	Init()
	os.Exit(m.Run())
}

// stocked waits for a full reserve, and returns it.
func stocked(t *testing.T, s *Starter) (spares []*child) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); len(s.spares) < spareShims; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("there are %d spare shims, want %d", len(s.spares), spareShims)
		}
	}
	for range spareShims {
		spare := <-s.spares
		spares = append(spares, spare)
		s.spares <- spare
	}
	return spares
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
	spares := stocked(t, s)
	s.Close()
	for _, spare := range spares {
		if spare.command.ProcessState == nil {
			t.Errorf("the spare shim %d outlived its starter", spare.command.Process.Pid)
		}
	}
}

func TestKilledSparesCostNoContainer(t *testing.T) {
	s := NewStarter("test")
	defer s.Close()
	for _, spare := range stocked(t, s) {
		if err := spare.command.Process.Kill(); err != nil {
			t.Fatal(err)
		}
	}
	for code := range int32(spareShims + 1) {
		runExiting(t, s, code)
	}
}
