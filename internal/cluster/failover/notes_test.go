package failover

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/base/checksum/damagetest"
)

func TestNotesOfEitherFormOpenAndDamageIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "resourcemanagers")
	wantNotes := func(written error, want ...string) {
		t.Helper()
		if got, err := loadNotes(path); errors.Join(written, err) != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q: %v", got, want, errors.Join(written, err))
		}
	}
	wantNotes(nil)
	wantNotes(os.WriteFile(path, []byte("rm-4:7700\n"), 0o600), "rm-4:7700")
	wantNotes(saveNotes(path, []string{"rm-4:7700", "rm-5:7700"}), "rm-4:7700", "rm-5:7700")

	stored, err := os.ReadFile(path + notesSuffix)
	if err != nil {
		t.Fatal(err)
	}
	for how, damaged := range damagetest.Copies(stored) {
		if err := os.WriteFile(path+notesSuffix, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := loadNotes(path); err == nil || !strings.Contains(err.Error(), path+notesSuffix+" is damaged") {
			t.Fatalf("%s: got %q, %v", how, got, err)
		}
	}
}
