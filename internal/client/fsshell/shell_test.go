package fsshell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/mr/format/seqfile"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/internal/storage/storagetest"
)

// The comparison with Hadoop itself is in test/stores.

func workIn(t *testing.T) storagetest.Place {
	root, err := storage.Parse(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	p := storagetest.NewPlace(t, storage.Local{}, root)
	t.Chdir(p.Dir.Name())
	return p
}

func newShell(stdout, stderr io.Writer) *Shell {
	stores := multistore.New(func(string) string { return "" })
	return &Shell{Stores: stores, Parse: stores.ParseHadoop, Stdin: strings.NewReader("typed"), Stdout: stdout, Stderr: stderr}
}

func run(p storagetest.Place, args ...string) (stdout, stderr string) {
	p.Helper()
	var out, errs strings.Builder
	shell := newShell(&out, &errs)
	p.Must(shell.Hadoop(p.Context(), args))
	if shell.Failed() != (errs.Len() > 0) {
		p.Errorf("%q: failed is %v, with the errors %q", args, shell.Failed(), &errs)
	}
	return out.String(), errs.String()
}

func TestRefusalsChangeNothing(t *testing.T) {
	p := workIn(t)
	p.Write("d/a", []byte("a"))
	p.Write("cut.gz", []byte("\x1f\x8b\x08"))
	link := p.Dir.Join("link").Name()
	p.Must(os.Symlink("d", link))
	for line, want := range map[string]string{
		"-ls absent":                      "ls: `absent': No such file or directory\n",
		"-put - d/a":                      "File exists",
		"-put d/a absent/":                "No such file",
		"-moveFromLocal -f d/a link/a":    "are identical",
		"-appendToFile d/a link/a":        "are identical",
		"-appendToFile cut.gz absent d/a": "No such file",
		"-moveFromLocal cut.gz d/a":       "File exists",
		"-rmdir d":                        "Directory is not empty",
		"-chown no.such.user d/a":         "unknown user no.such.user",
		"-cp d link/inside":               "subdirectory of itself",
		"-mv d/a cut.gz":                  "File exists",
		"-rm d":                           "Is a directory",
		"-getmerge d absent out":          "No such file",
		"-text cut.gz":                    "corrupt",
		"-touchz d/a":                     "Not a zero-length file",
		"-cat gs://bucket/unknown":        "unknown scheme",
	} {
		if _, stderr := run(p, strings.Fields(line)...); !strings.Contains(stderr, want) {
			t.Errorf("%s: got %q, want %q", line, stderr, want)
		}
	}
	if err := new(Shell).Hadoop(t.Context(), []string{"-rm", "-r", "d", ""}); err == nil || !strings.Contains(err.Error(), "empty path") {
		t.Errorf("an unset variable gives %v", err)
	}
	p.WantFiles(map[string]string{"d/a": "a", "link/a": "a", "cut.gz": "\x1f\x8b\x08"})
}

func TestWritingKeepsLinksAndPipes(t *testing.T) {
	p := workIn(t)
	p.Write("source", []byte("new"))
	p.Write("file", []byte("old"))
	p.Must(errors.Join(os.Symlink("file", "link"), syscall.Mkfifo("pipe", 0o600)))
	reader, err := os.OpenFile("pipe", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	p.Must(err)
	defer reader.Close()
	run(p, "-getmerge", "source", "pipe")
	if data, err := io.ReadAll(reader); string(data) != "new" {
		t.Errorf("the pipe gives %q, %v", data, err)
	}
	p.Must(os.Remove("pipe"))
	run(p, "-put", "-f", "-", "link")
	p.WantFiles(map[string]string{"source": "new", "file": "typed", "link": "typed"})
}

func TestRemovingALinkKeepsItsDirectory(t *testing.T) {
	p := workIn(t)
	p.Write("d/a", nil)
	p.Must(os.Symlink("d", "link"))
	run(p, "-rm", "-r", "link/")
	p.WantFiles(map[string]string{"d/a": ""})
}

func TestNothingIsChangedThroughALinkInATree(t *testing.T) {
	p := workIn(t)
	p.Write("outside/a", []byte("a"))
	p.Write("tree/b", []byte("b"))
	p.Must(errors.Join(os.Symlink("../outside", "tree/link"), os.Chmod("outside/a", 0o640)))
	run(p, "-chmod", "-R", "777", "tree")
	if stdout, _ := run(p, "-stat", "%a", "outside/a", "tree/b"); stdout != "640\n777\n" {
		t.Errorf("the modes are %q", stdout)
	}
	run(p, "-moveFromLocal", "tree", "moved")
	p.WantFiles(map[string]string{"outside/a": "a", "moved/link/a": "a", "moved/b": "b"})
}

func TestAMoveKeepsWhatDidNotArrive(t *testing.T) {
	p := workIn(t)
	p.Write("tree/a", []byte("a"))
	p.Must(os.Symlink("nowhere", "tree/broken"))
	if _, stderr := run(p, "-moveFromLocal", "tree", "moved"); !strings.Contains(stderr, "tree/broken") {
		t.Errorf("got %q", stderr)
	}
	p.Must(os.Remove("tree/broken"))
	p.WantFiles(map[string]string{"moved/a": "a"})
}

// A hook is a stdin that calls a function when it is read, and is empty.
type hook func()

func (h hook) Read([]byte) (int, error) {
	h()
	return 0, io.EOF
}

func TestAFileThatAppearsDuringACopyIsKept(t *testing.T) {
	for _, command := range []string{"-put", "-appendToFile"} {
		p := workIn(t)
		var stderr strings.Builder
		shell := newShell(io.Discard, &stderr)
		shell.Stdin = hook(func() { p.Write("file", []byte("theirs")) })
		p.Must(shell.Hadoop(t.Context(), []string{command, "-", "file"}))
		if !strings.Contains(stderr.String(), "`file': File exists") {
			t.Errorf("%s: got %q", command, &stderr)
		}
		p.WantFiles(map[string]string{"file": "theirs"})
	}
}

func TestAMoveKeepsAFileThatChanges(t *testing.T) {
	p := workIn(t)
	p.Write("log", make([]byte, 4<<20)) // more than a pipe holds
	p.Must(syscall.Mkfifo("pipe", 0o600))
	changed := make(chan error)
	go func() {
		pipe, err := os.Open("pipe")
		if err == nil {
			_, err = io.Copy(io.Discard, io.MultiReader(hook(func() { _ = os.Truncate("log", 5<<20) }), pipe))
			err = errors.Join(err, pipe.Close())
		}
		changed <- err
	}()
	if _, stderr := run(p, "-moveFromLocal", "-f", "-p", "log", "pipe"); !strings.Contains(stderr, "changed while") {
		t.Fatalf("got %q", stderr)
	}
	p.Must(<-changed)
	if stdout, _ := run(p, "-stat", "%b", "log"); stdout != fmt.Sprintln(5<<20) {
		t.Errorf("the source has the size %q", stdout)
	}
	if stdout, _ := run(p, "-stat", "%a", "pipe"); stdout != "600\n" {
		t.Errorf("the pipe has taken the mode %q", stdout)
	}
}

func TestSafelyDeletesNothingThatItCouldNotCount(t *testing.T) {
	p := workIn(t)
	p.Write("d/a", nil)
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	shell := newShell(io.Discard, io.Discard)
	p.Must(shell.Hadoop(interrupted, []string{"-rm", "-r", "-safely", "d"}))
	p.WantFiles(map[string]string{"d/a": ""})
}

func TestExpungeGoesToTheStoreThatIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"-expunge -immediate":                   "/",
		"-expunge -immediate -fs other:8020":    "hdfs://other:8020",
		"-expunge -immediate -fs local":         "file:///",
		"-expunge -immediate -fs s3a://bucket/": "s3a://bucket/",
	} {
		shell := newShell(io.Discard, io.Discard)
		var got string
		shell.Parse = func(operand string) (storage.Path, error) {
			got = operand
			return storage.Path{}, os.ErrInvalid
		}
		if err := shell.Hadoop(t.Context(), strings.Fields(line)); err != nil || got != want {
			t.Errorf("%s: got %q and %v, want %q", line, got, err, want)
		}
	}
}

func TestAHostInBracketsIsNoGlob(t *testing.T) {
	p := workIn(t)
	shell := newShell(io.Discard, io.Discard)
	shell.Parse = func(operand string) (storage.Path, error) {
		return storage.Parse(strings.TrimPrefix(operand, "hdfs://[::1]:8020/"))
	}
	p.Must(shell.Hadoop(t.Context(), []string{"-touchz", "hdfs://[::1]:8020/new"}))
	p.WantFiles(map[string]string{"new": ""})
}

func TestAPercentSignInANameThatExistsIsNoEscape(t *testing.T) {
	p := workIn(t)
	p.Write("a%20b/c", []byte("c"))
	run(p, "-put", "a%20b/*", "d")
	run(p, "-getmerge", "d", "a%20b/e")
	run(p, "-get", "d", "f%20g")
	p.WantFiles(map[string]string{"a%20b/c": "c", "a%20b/e": "c", "d": "c", "f g": "c"})
}

func TestLocalFilesGrowAndKeepTheirAttributes(t *testing.T) {
	p := workIn(t)
	p.Write("a", []byte("a"))
	for _, line := range []string{
		"-appendToFile a new/log", "-appendToFile - new/log", "-chmod 604 new/log", "-touch -t 20200304:050607 new/log",
		"-touch -a new/log", "-cp -p new/log copy", "-mkdir empty", "-rmdir empty", "-test -w copy", "-df .",
	} {
		if _, stderr := run(p, strings.Fields(line)...); stderr != "" {
			t.Errorf("%s: %s", line, stderr)
		}
	}
	want := fmt.Sprintln(604, time.Date(2020, 3, 4, 5, 6, 7, 0, time.Local).UnixMilli())
	if stdout, _ := run(p, "-stat", "%a %Y", "copy"); stdout != want {
		t.Errorf("the copy has %q, want %q", stdout, want)
	}
	p.WantFiles(map[string]string{"a": "a", "new/log": "atyped", "copy": "atyped"})
}

func TestTextPrintsSequenceFiles(t *testing.T) {
	p := workIn(t)
	var file bytes.Buffer
	w, err := seqfile.NewWriter(&file, seqfile.Header{Key: seqfile.Text, Value: seqfile.Int}, "name")
	p.Must(err)
	p.Must(errors.Join(w.Append(seqfile.Text.AppendPayload(nil, []byte("key")), []byte{0, 0, 1, 0}), w.Close()))
	p.Write("part", file.Bytes())
	if stdout, _ := run(p, "-text", "part"); stdout != "key\t256\n" {
		t.Errorf("got %q", stdout)
	}
}

func TestNamesStayOnTheirLine(t *testing.T) {
	p := workIn(t)
	p.Write("a\nb\x1b[2J", nil)
	if stdout, _ := run(p, "-ls", "-C"); stdout != `a\nb\x1b[2J`+"\n" {
		t.Errorf("got %q", stdout)
	}
}

func TestFormatSize(t *testing.T) {
	for size, want := range map[int64]string{1023: "1023", 1024: "1 K", 1536: "1.5 K", 1<<20 - 1: "1.0 M", 1 << 62: "4 E"} {
		if got := formatSize(size, true); got != want {
			t.Errorf("%d is %q, want %q", size, got, want)
		}
	}
}
