package pipe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
)

type reports struct {
	sync.Mutex
	all []string
}

func (r *reports) add(parts ...any) {
	r.Lock()
	defer r.Unlock()
	r.all = append(r.all, strings.TrimSpace(fmt.Sprintln(parts...)))
}

func (r *reports) Progress()                              {}
func (r *reports) Count(group, name string, amount int64) { r.add(group, name, amount) }
func (r *reports) SetStatus(status string)                { r.add("status", status) }
func (r *reports) Warn(string)                            { r.add("warning") }

func command(line string) Command {
	return Command{Role: "mapper", Line: line, Env: os.Environ(), ReporterPrefix: "reporter:", Reporter: new(reports), Log: io.Discard}
}

func run(ctx context.Context, c Command, in io.Reader) (string, error) {
	var out strings.Builder
	err := c.Run(ctx,
		func(w io.Writer) error { _, err := io.Copy(w, in); return err },
		func(r io.Reader) error { _, err := io.Copy(&out, r); return err })
	return out.String(), err
}

func manyLines() *strings.Reader { return strings.NewReader(strings.Repeat("line\n", pipeSize)) }

func TestSplit(t *testing.T) {
	for line, want := range map[string][]string{
		` a  b	c `:         {"a", "b\tc"},
		`awk -F'x y'z ''`:  {"awk", "-F", "x y", "z"},
		`sh -c "a 'b' \c"`: {"sh", "-c", `a 'b' \c`},
		`a 'open ended`:    {"a", "open ended"},
	} {
		if got := Split(line); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestMoreThanThePipesHold(t *testing.T) {
	if out, err := run(t.Context(), command("cat"), manyLines()); err != nil || len(out) != manyLines().Len() {
		t.Errorf("got %d bytes, %v", len(out), err)
	}
}

func TestStoppingEarlyIsNoFailure(t *testing.T) {
	if out, err := run(t.Context(), command("head -1"), manyLines()); err != nil || out != "line\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestFailuresAreExplained(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"crlf.sh": "#!/bin/sh\r\ncat\r\n", "envcrlf.sh": "#!/usr/bin/env sh\r\ncat\r\n",
		"lost.py": "#!/no/python\n", "envlost.py": "#!/usr/bin/env nopython\n", "bare": "exit 7\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		`sh -c 'echo boom >&2; exit 3'`: "status 3\nboom",
		`sh -c 'kill -9 $$'`:            "signal 9",
		"grep zzz":                      "stream.non.zero.exit.is.failure=false",
		"cut -f1 | sort":                "bash -eo pipefail -c 'cut -f1 | sort'",
		"nosuchprogram":                 "-files",
		"crlf.sh":                       "./crlf.sh ends in CRLF",
		"envcrlf.sh":                    "./envcrlf.sh ends in CRLF",
		"lost.py":                       "./lost.py names the interpreter /no/python",
		"envlost.py":                    "./envlost.py names the interpreter nopython",
		"bare":                          "status 7",
	} {
		if _, err := run(t.Context(), command(line), manyLines()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestQuotedOperatorsNeedNoShell(t *testing.T) {
	for _, line := range []string{`sh -c 'a | b > c'`, `awk "{a; b}"`, `tr '|' ";"`} {
		if hint := ShellHint(line); hint != "" {
			t.Errorf("%s: %s", line, hint)
		}
	}
}

func TestOurOwnFailureComesFirstAndEndsTheCommand(t *testing.T) {
	broken := errors.New("broken input")
	if _, err := run(t.Context(), command("sleep 600"), iotest.ErrReader(broken)); !errors.Is(err, broken) {
		t.Errorf("feed: got %v", err)
	}
	err := command("yes").Run(t.Context(), func(io.Writer) error { return nil }, func(io.Reader) error { return broken })
	if !errors.Is(err, broken) {
		t.Errorf("drain: got %v", err)
	}
}

func TestLeftoverProcessDoesNotHoldTheTask(t *testing.T) {
	t.Parallel()
	if out, err := run(t.Context(), command(`sh -c 'sleep 600 >/dev/null & echo done'`), manyLines()); err != nil || out != "done\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestLeftoverProcessThatMayStillPrintFailsTheTask(t *testing.T) {
	t.Parallel()
	_, err := run(t.Context(), command(`sh -c '(sleep 600; echo late) & echo done'`), manyLines())
	if err == nil || !strings.Contains(err.Error(), "held its stdout open") {
		t.Errorf("got %v", err)
	}
}

func TestCutOffKeepsWhatThePipeHolds(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer closeAll(r, w)
	fmt.Fprint(w, "written")
	o := newOutputReader(r, func() {})
	o.cutOff()
	if got, err := io.ReadAll(o); err != nil || string(got) != "written" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestReporterLines(t *testing.T) {
	var log bytes.Buffer
	c := command("")
	c.Log = &log
	text := "plain\nreporter:counter:g,n,-2 \r\nreporter:status: busy\rreporter:counter:g,n,m,1\nreporter:x\nreporter:counter:g,last,1"
	if err := newStderr(c).consume(strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	if got := c.Reporter.(*reports).all; !slices.Equal(got, []string{"g n -2", "status busy", "warning", "g last 1"}) {
		t.Errorf("reports: %q", got)
	}
	if log.String() != "plain\nreporter:counter:g,n,m,1\nreporter:x\n" {
		t.Errorf("log: %q", &log)
	}
}

func FuzzStderr(f *testing.F) {
	f.Add("a\r\nreporter:counter:g,n,1\rb")
	f.Fuzz(func(t *testing.T, text string) {
		var log bytes.Buffer
		c := command(text)
		c.Log = &log
		s := newStderr(c)
		if err := s.consume(iotest.HalfReader(strings.NewReader(text))); err != nil || len(s.tail()) > tailSize+len("...\n") {
			t.Errorf("a tail of %d bytes, %v", len(s.tail()), err)
		}
		if !strings.Contains(text, "reporter:") && log.String() != text {
			t.Errorf("%q was logged as %q", text, &log)
		}
		if slices.Contains(Split(text), "") {
			t.Errorf("%q has an empty word", text)
		}
	})
}

func TestTheHintedShellFailsWithAnyOfItsCommands(t *testing.T) {
	for _, line := range []string{"false | sort", "false; cat"} {
		_, hinted, _ := strings.Cut(ShellHint(line), "write: ")
		if _, err := run(t.Context(), command(hinted), manyLines()); err == nil || !strings.Contains(err.Error(), "status 1") {
			t.Errorf("%s: got %v", hinted, err)
		}
	}
}
