package shim

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum/damagetest"
)

func TestADamagedStatusGivesNoOtherOutcome(t *testing.T) {
	dir, want := t.TempDir(), Outcome{Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED, Code: 1, Reason: "exited with status 1"}
	path := filepath.Join(dir, statusFile)
	file, err := os.Create(path)
	if err := errors.Join(err, status{Mark: "MARK=1", Outcome: &want}.write(file), file.Close()); err != nil {
		t.Fatal(err)
	}
	stored, err := os.ReadFile(path)
	if got := Adopt(dir).conclude(nil); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("the whole file gives %+v, %v", got, err)
	}
	const padding = 16 // The rest of it is more of the same.
	for how, damaged := range damagetest.Copies(stored[:len(bytes.TrimSpace(stored))+padding]) {
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		got := Adopt(dir).conclude(nil)
		refused := got.Cause == heddlev1.ExitCause_EXIT_CAUSE_LOST && strings.Contains(got.Reason, path+" is damaged")
		if !refused && !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: got %+v", how, got)
		}
	}
}
