package submit

import (
	"bytes"
	"debug/buildinfo"
	"debug/elf"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func strip(t *testing.T, content []byte) []byte {
	t.Helper()
	result, err := io.ReadAll(stripped(io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// buildPanicker builds for Linux as a user would. A test's own binary is stripped already.
func buildPanicker(t *testing.T) []byte {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "main.go"), []byte("package main\n\nfunc main() { panic(0) }\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", "build", "-o", "job", "main.go")
	build.Dir, build.Env = dir, append(os.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	content, err := os.ReadFile(filepath.Join(dir, "job"))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestStripping(t *testing.T) {
	whole := buildPanicker(t)
	small := strip(t, whole)

	t.Run("drops only what debuggers need", func(t *testing.T) {
		file, err := elf.NewFile(bytes.NewReader(small))
		if err != nil || len(small) > len(whole)*3/4 {
			t.Fatalf("%d of %d bytes are left: %v", len(small), len(whole), err)
		}
		for name, want := range map[string]bool{".text": true, ".gopclntab": true, ".debug_info": false, ".symtab": false} {
			if got := file.Section(name) != nil; got != want {
				t.Errorf("it has %s: %t", name, got)
			}
		}
		if _, err := buildinfo.Read(bytes.NewReader(small)); err != nil {
			t.Error(err)
		}
	})
	t.Run("leaves a program with stack traces", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("it is a program for Linux")
		}
		// A child writes the file, so that no fork of this process holds it open.
		run := exec.Command("sh", "-c", "cat >job && chmod +x job && ./job")
		run.Dir, run.Stdin = t.TempDir(), bytes.NewReader(small)
		if output, _ := run.CombinedOutput(); !strings.Contains(string(output), "main.go:3") {
			t.Errorf("it printed %s", output)
		}
	})
	t.Run("gives the same bytes to any reads", func(t *testing.T) {
		reader := stripped(io.NewSectionReader(bytes.NewReader(whole), 0, int64(len(whole))))
		for _, at := range []int{0, 41, len(small) - 5000} {
			if err := iotest.TestReader(io.NewSectionReader(reader, int64(at), 5000), small[at:at+5000]); err != nil {
				t.Errorf("from %d: %.200v", at, err)
			}
		}
	})
	t.Run("leaves other files whole", func(t *testing.T) {
		for name, content := range map[string][]byte{
			"a script": []byte("#!/bin/sh\n"), "an empty file": {}, "a stripped one": small,
			"one that is cut short": whole[:len(whole)-1], "one with data appended": slices.Concat(whole, []byte("assets")),
		} {
			if !bytes.Equal(strip(t, content), content) {
				t.Errorf("%s was changed", name)
			}
		}
	})
}
