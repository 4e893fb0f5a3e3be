package gpu

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// standIns is a folder of links to devices that every machine has.
func standIns(t *testing.T) string {
	dir := t.TempDir()
	for name, target := range map[string]string{"nvidia0": "null", "nvidia1": "zero", "nvidia2": "random", "nvidiactl": "urandom"} {
		if err := os.Symlink("/dev/"+target, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

var found = []Device{{UUID: "GPU-aaaa", Number: "1"}, {UUID: "GPU-bbbb", Number: "0"}}

func TestAllButAContainersOwnDevicesAreDenied(t *testing.T) {
	dir := standIns(t)
	files, err := deviceFiles(dir)
	if err != nil || len(files) != 3 {
		t.Fatalf("the files are %v: %v", files, err)
	}
	for _, c := range []struct {
		listed        []string
		found         []Device
		names, denied string // The latter to the holder of the first.
	}{
		{[]string{"1", "0"}, nil, "1 0", "0 2"},
		{[]string{"GPU-aaaa", "GPU-bbbb"}, found, "GPU-aaaa GPU-bbbb", "0 2"},
		{[]string{"0", "GPU-aaaa"}, found, "GPU-bbbb GPU-aaaa", "1 2"},
		{nil, found, "", "0 1 2"},
	} {
		set, err := Enforced(c.listed, c.found, dir)
		if err != nil || strings.Join(set.Names, " ") != c.names {
			t.Fatalf("%q are offered as %q: %v", c.listed, set.Names, err)
		}
		denied := set.Denied(set.Names[:min(len(set.Names), 1)])
		if want := strings.Fields(c.denied); len(denied) != len(want) ||
			slices.ContainsFunc(want, func(n string) bool { return !slices.Contains(denied, files[n]) }) {
			t.Errorf("with %q, %v are denied, want the numbers %q of %v", c.listed, denied, want, files)
		}
	}
}

func TestListThatCannotBeEnforcedIsRefused(t *testing.T) {
	for listed, want := range map[string]string{"3": "no device file", "MIG-cccc": "neither the number", "1 GPU-aaaa": "listed twice"} {
		if _, err := Enforced(strings.Fields(listed), found, standIns(t)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %q", listed, err, want)
		}
	}
}

func TestNamesThatMayBeOneDevice(t *testing.T) {
	for pair, want := range map[string]bool{
		"1 10": false, "GPU-aaaa GPU-aabb": false, "MIG-aaaa MIG-bbbb": false,
		"1 1": true, "1 GPU-aaaa": true, "GPU-aa GPU-aaaa": true, "GPU-aaaa MIG-bbbb": true,
	} {
		if a, b, _ := strings.Cut(pair, " "); MayOverlap(a, b) != want || MayOverlap(b, a) != want {
			t.Errorf("%s and %s: want %v", a, b, want)
		}
	}
}
