//go:build integration

package streaming_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestPythonTracebackReachesTheTerminal(t *testing.T) {
	c := sandbox(t, "1\n2\nthree\n4\n").StartDev(harness.DevOptions{})
	c.Write("m.py", "import sys\nfrom parse import number\nfor line in sys.stdin:\n    print(number(line))\n")
	c.Write("parse.py", "def number(text: str) -> int:\n    return int(text)\n")
	said := fails(c.Sandbox, "-input in -files m.py,parse.py -mapper 'python3 m.py'")
	mentionsOnce(t, said, "Traceback (most recent call last)")
	mentions(t, said, "ValueError: invalid literal", c.Path("in"), "node-1")

	command := regexp.MustCompile(`heddle (app logs \S+)`).FindStringSubmatch(said)
	if command == nil {
		t.Fatalf("no command for the full log is in:\n%s", said)
	}
	logs := c.MustRun(strings.Fields(command[1])...)
	mentions(t, logs.Stdout+logs.Stderr, "ValueError")
}

func TestShippedVirtualenv(t *testing.T) {
	s := sandbox(t, "warp\n")
	run := func(program string, args ...string) {
		command := exec.CommandContext(t.Context(), program, args...)
		command.Dir = s.Dir
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
	run("python3", "-m", "venv", "--symlinks", "--without-pip", "venv")
	packages, err := filepath.Glob(s.Path("venv/lib/python*/site-packages"))
	check(t, err)
	s.Write(filepath.Join(packages[0], "shout.py"), "def loudly(text: str) -> str:\n    return text.upper()\n")
	run("tar", "-czf", "venv.tar.gz", "-C", "venv", ".")
	run("rm", "-r", "venv")

	s.Write("m.py", "#!/usr/bin/env python\nimport sys, shout\nsys.stdout.write(shout.loudly(sys.stdin.read()))\n")
	for _, how := range []string{"-mapper 'env/bin/python m.py'", "-mapper m.py -D mapreduce.map.env=PATH=$PWD/env/bin:$PATH"} {
		output, _ := succeeds(s, oneMap+"-archives venv.tar.gz#env -files m.py "+how)
		equal(t, output, "WARP\t\n")
	}
}
