package health

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

func TestDiskIsJudgedByBytesLeft(t *testing.T) {
	const minFree = 256 << 20
	for _, c := range []struct {
		free    int64
		wasFull bool
		want    string
	}{
		{free: 500 << 30},
		{free: minFree},
		{free: 2 * minFree, wasFull: true},
		{free: 12 << 10, want: "/data is full: 12KiB free, and it needs 256MiB (health.minFree)"},
		{free: minFree, wasFull: true, want: "/data is full: 256MiB free, and it needs 281.6MiB (health.minFree)"},
	} {
		if got := judge("/data", c.free, minFree, c.wasFull).problem; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestDirectoriesOnOneDeviceCountOnce(t *testing.T) {
	m := New(Config{
		RepairState: func() error { return nil },
		StateDir:    t.TempDir(), WorkDirs: []workdir.Dir{workdir.Dir(t.TempDir()), workdir.Dir(t.TempDir())},
		Claim: new(workdir.Claims).Claim, Log: slog.New(slog.DiscardHandler),
	})
	if health := m.Health(); health.GetProblem() != "" || health.GetScratchFreeBytes() != m.work[0].reading().free || len(m.Usable()) != 2 {
		t.Errorf("got %v from %+v", health, m.work[0].reading())
	}
}

func TestScripts(t *testing.T) {
	for _, c := range []struct {
		body    string
		timeout time.Duration
		want    string
	}{
		{body: "echo all well; exit 1"},
		{body: "echo ERROR on stderr >&2"},
		{body: "head -c 4096 /dev/zero; echo ERROR in mid-line"},
		{body: `head -c 1000000 /dev/zero; printf '\nERROR first\r\nERROR second'`, want: "the health script says: ERROR first"},
		{body: "sleep 600", timeout: 50 * time.Millisecond, want: "ran for over 50ms (health.scriptTimeout)"},
	} {
		path := filepath.Join(t.TempDir(), "check")
		if err := os.WriteFile(path, []byte("#!/bin/sh\n"+c.body), 0o700); err != nil {
			t.Fatal(err)
		}
		if c.timeout == 0 {
			c.timeout = time.Minute
		}
		if got := runScript(t.Context(), path, c.timeout); !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", c.body, got, c.want)
		}
	}
	if got := runScript(t.Context(), "/no/script", time.Minute); !strings.Contains(got, "cannot run") {
		t.Errorf("a missing script gives %q", got)
	}
}

func TestHungDiskIsSetAsideUntilItAnswers(t *testing.T) {
	good, slow := t.TempDir(), t.TempDir()
	m := New(Config{
		RepairState: func() error { return nil },
		StateDir:    t.TempDir(), WorkDirs: []workdir.Dir{workdir.Dir(good), workdir.Dir(slow)},
		Claim: new(workdir.Claims).Claim, Log: slog.New(slog.DiscardHandler),
	})
	<-m.work[0].check()
	hung := m.work[1]
	<-hung.check()
	hung.probing, hung.began = make(chan struct{}), time.Now().Add(-2*probeTimeout)
	hung.check()
	if len(m.Reachable()) != 2 {
		t.Error("one late look, as after a suspension, set the disk aside")
	}
	for range probeChecks {
		hung.check()
	}
	if dirs := m.Reachable(); len(dirs) != 1 || string(dirs[0]) != good || len(m.Usable()) != 1 {
		t.Errorf("the reachable directories are %v", dirs)
	}
	hung.probing = nil
	<-hung.check()
	if len(m.Usable()) != 2 {
		t.Error("the disk stays aside")
	}
}
