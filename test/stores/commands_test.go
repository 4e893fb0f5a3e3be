//go:build integration

package stores

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/internal/mr/streaming/pipe"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/test/internal/harness"
)

// A commandLine is a line of testdata/commands.txt, which explains its form.
type commandLine struct {
	words     []string
	stdin     string
	superuser bool
	compare   string
}

func parseCommandLine(text string) commandLine {
	var c commandLine
	text, c.stdin, _ = strings.Cut(text, " <<< ")
	c.words = pipe.Split(text)
	if prefix, ok := strings.CutSuffix(c.words[0], ":"); ok {
		c.compare, c.words = prefix, c.words[1:]
	}
	if c.words[0] == "sudo" {
		c.superuser, c.words = true, c.words[1:]
	}
	return c
}

// A runner is Hadoop or Heddle.
type runner func(t *testing.T, user, stdin string, words []string) harness.Result

// startHadoop starts the one JVM that runs all of Hadoop's commands, in the sandbox.
func startHadoop(t *testing.T, s *harness.Sandbox) runner {
	hadoop := must(startHDFS())(t).Hadoop
	hadoop.LogLevel = "OFF"
	java := hadoop.Java(t.Context(), "-Duser.home="+s.Path("home"), "-Djava.io.tmpdir="+t.TempDir(),
		must(filepath.Abs("testdata/Commands.java"))(t))
	java.Dir, java.Env, java.Stderr = s.Dir, s.Env, os.Stderr
	requests, answers := must(java.StdinPipe())(t), json.NewDecoder(must(java.StdoutPipe())(t))
	must(0, java.Start())(t)
	t.Cleanup(func() { _ = java.Wait() }) // the test's context has killed it
	return func(t *testing.T, user, stdin string, words []string) harness.Result {
		tool, args := "streaming", words[2:]
		switch words[1] {
		case "fs", "dfs":
			tool = "fs"
		case "jar":
			args = args[1:]
		}
		must(fmt.Fprintln(requests, strings.Join(slices.Concat([]string{user, stdin, tool}, args), "\x00")))(t)
		var answer struct {
			Code           int
			Stdout, Stderr []byte
		}
		must(0, answers.Decode(&answer))(t)
		return harness.Result{Code: answer.Code, Stdout: string(answer.Stdout), Stderr: string(answer.Stderr)}
	}
}

func installHeddle(t *testing.T, s *harness.Sandbox) runner {
	dir, cache := t.TempDir(), t.TempDir()
	s.MustRun("hadoop", "install", dir)
	return func(t *testing.T, user, stdin string, words []string) harness.Result {
		var stdout, stderr strings.Builder
		command := exec.CommandContext(t.Context(), filepath.Join(dir, "bin", words[0]), words[1:]...)
		command.Dir, command.Env = s.Dir, s.WithEnv("HADOOP_USER_NAME="+user, "XDG_CACHE_HOME="+cache, "PATH=/usr/bin:/bin").Env
		command.Stdin, command.Stdout, command.Stderr = strings.NewReader(strings.ReplaceAll(stdin, `\n`, "\n")), &stdout, &stderr
		if err := command.Run(); command.ProcessState == nil {
			t.Fatal(err)
		}
		return harness.Result{Code: command.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
	}
}

// A side is one user of Hadoop or Heddle, with a home on HDFS and a local folder.
type side struct {
	*harness.Sandbox
	run       runner
	user      string
	stores    *multistore.Stores
	roots     []storage.Path
	checksums map[string]uint32 // by path and version
}

// longAgo is the time of the local files. Only times in its year are compared.
var longAgo = time.Date(2020, 2, 3, 4, 5, 6, 789e6, time.UTC)

func newSide(t *testing.T, s *harness.Sandbox, run runner, name string) *side {
	stores := hdfs(t).stores(t, nil)
	home := must(stores.ParseHadoop("/user/" + name))(t)
	must(0, storage.MkdirAll(t.Context(), stores, home))(t)
	must(0, must(stores.For(home))(t).(storage.OwnerSetter).Chown(t.Context(), home, name, ""))(t)
	for _, old := range must(os.ReadDir(s.Dir))(t) {
		must(0, os.RemoveAll(s.Path(old.Name())))(t)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(io.WriteString(w, "unpacked\n"))(t)
	must(0, w.Close())(t)
	s = s.For(t)
	for name, content := range map[string]string{
		"a.txt": "one\n", "b.txt": "two two\n", "zero": "", "z.gz": packed.String(), "with space": "gap\n", "home/.profile": "",
		"tree/deep/c.txt": "three\n", "tree/e.txt": "four\n", "big": strings.Repeat("0123456789abcde\n", 100_000),
	} {
		must(0, os.Chtimes(s.Write(name, content), longAgo, longAgo))(t)
	}
	return &side{s, run, name, stores, []storage.Path{home, must(storage.Parse(s.Dir))(t)}, map[string]uint32{}}
}

// An effect is all that a command line is compared by.
type effect struct {
	Code          int
	Stdout, Files []string
}

func (s *side) do(t *testing.T, c commandLine) (_ effect, stderr string) {
	words, name := slices.Clone(c.words), s.user
	for i, word := range words {
		words[i] = strings.NewReplacer("USER", s.user, "LOCAL", s.Dir, "EMPTY", "").Replace(word)
	}
	if c.superuser {
		name = must(user.Current())(t).Username
	}
	result := s.run(t, name, c.stdin, words)
	switch c.compare {
	case "status":
		result.Stdout = ""
	case "shape":
		result.Stdout = regexp.MustCompile(` *[\d.]+( [KMGT])?| +`).ReplaceAllString(result.Stdout, " ")
	}
	return effect{result.Code, s.neutral(result.Stdout), s.neutral(s.files(t))}, result.Stderr
}

// neutral takes out what names the side, and the present time.
func (s *side) neutral(text string) []string {
	text = strings.NewReplacer(s.Dir, "LOCAL", s.user, "USER").Replace(text)
	// A date, a checkpoint of the trash, or the milliseconds that make a name there unique.
	now := regexp.MustCompile(`20(2[1-9]|[3-9]\d)-\d\d-\d\d \d\d:\d\d(:\d\d)?|\b[2-5]\d{11}\b|1[7-9]\d{11}`)
	return strings.Split(now.ReplaceAllString(text, "NOW"), "\n")
}

// files describes all that the side has, but for the hidden files that only one side writes.
func (s *side) files(t *testing.T) string {
	var lines strings.Builder
	hidden := regexp.MustCompile(`^\.(files-.*|.*\.crc)$`)
	for _, root := range s.roots {
		must(0, storage.Walk(t.Context(), s.stores, must(s.stores.Stat(t.Context(), root))(t), func(f storage.Info) error {
			if hidden.MatchString(f.Path.Base()) {
				return nil
			}
			key := f.Path.String() + " " + f.Version
			if _, known := s.checksums[key]; !known && !f.IsDir() {
				s.checksums[key] = crc32.ChecksumIEEE(must(storage.ReadFile(t.Context(), s.stores, f.Path))(t))
			}
			fmt.Fprintln(&lines, f.Path, f.Mode, f.Owner, f.Group, f.Replication, f.Size, s.checksums[key], f.ModTime.UTC().Format(time.DateTime))
			return nil
		}))(t)
	}
	return lines.String()
}

// TestCommandsDoWhatHadoopsDo runs each line on both sides, and then compares
// the exit code, stdout, and all files on HDFS and the local disk.
func TestCommandsDoWhatHadoopsDo(t *testing.T) {
	theirs, ours := hdfs(t).in(newSandbox(t)), hdfs(t).in(newSandbox(t))
	onHadoop, onHeddle := startHadoop(t, theirs), installHeddle(t, ours)
	for i, section := range strings.Split(string(must(os.ReadFile("testdata/commands.txt"))(t)), "\n## ")[1:] {
		lines := strings.Split(strings.TrimSpace(section), "\n")
		t.Run(lines[0], func(t *testing.T) {
			hadoop, heddle := newSide(t, theirs, onHadoop, fmt.Sprint("theirs", i)), newSide(t, ours, onHeddle, fmt.Sprint("heddle", i))
			for _, line := range lines[1:] {
				c := parseCommandLine(line)
				want, theirErrors := hadoop.do(t, c)
				got, ourErrors := heddle.do(t, c)
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("%s\n-Hadoop +Heddle:\n%s\nHadoop said: %.500s\nHeddle said: %s", line, diff, theirErrors, ourErrors)
				}
				if got.Code != 0 && ourErrors == "" && theirErrors != "" && !slices.Contains(c.words, "-test") {
					t.Errorf("%s fails in silence", line)
				}
				if !slices.Equal(want.Files, got.Files) {
					return // every later line would differ too
				}
			}
		})
	}
}
