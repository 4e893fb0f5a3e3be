// Package layout checks that imports run the way docs/architecture.md says.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/heddle/heddle/"

type layer struct {
	name      string
	folders   []string
	mayImport []string // Besides itself and the generated code.
}

// A package belongs to the first layer that holds its folder.
var layers = []layer{
	{"generated", []string{"api/heddlev1"}, nil},
	{"api", []string{"api"}, []string{"plumbing"}},
	{"resourcemanager", []string{"resourcemanager"}, []string{"api", "plumbing"}},
	{"nodemanager", []string{"nodemanager"}, []string{"api", "plumbing"}},
	{"engine", []string{"internal/mr"}, []string{"api", "plumbing"}},
	{"mrappmaster", []string{"mrappmaster"}, []string{"api", "engine", "plumbing"}},
	{"runmaster", []string{"internal/runmaster"}, []string{"api", "plumbing"}},
	{"localcluster", []string{"internal/localcluster"}, []string{"resourcemanager", "nodemanager", "api", "plumbing"}},
	{
		"client",
		[]string{"internal/cli", "internal/jobclient", "internal/jobmain", "internal/streamjob", "internal/dropin", "internal/fsshell"},
		[]string{"localcluster", "runmaster", "mrappmaster", "engine", "api", "plumbing"},
	},
	{"plumbing", []string{"internal"}, nil},
	{"mapreduce", []string{"mapreduce"}, []string{"client", "mrappmaster", "engine", "api", "plumbing"}},
	{
		"top",
		[]string{"cmd", "test"},
		[]string{"mapreduce", "client", "localcluster", "runmaster", "mrappmaster", "engine", "resourcemanager", "nodemanager", "api", "plumbing"},
	},
}

func layerOf(t *testing.T, pkg string) layer {
	t.Helper()
	for _, l := range layers {
		for _, folder := range l.folders {
			if strings.HasPrefix(pkg+"/", module+folder+"/") {
				return l
			}
		}
	}
	t.Fatalf("%s is in no layer", pkg)
	return layer{}
}

func allowed(t *testing.T, importer, imported string) bool {
	t.Helper()
	from, to := layerOf(t, importer), layerOf(t, imported)
	return to.name == from.name || to.name == "generated" || slices.Contains(from.mayImport, to.name)
}

func TestImportsFollowTheLayers(t *testing.T) {
	listing, err := exec.Command("go", "list", "-tags", "simulation,faults",
		"-f", `{{range .Imports}}{{$.ImportPath}} {{.}}{{"\n"}}{{end}}`, module+"...").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	checked := 0
	for line := range strings.Lines(string(listing)) {
		importer, imported, _ := strings.Cut(strings.TrimSpace(line), " ")
		if !strings.HasPrefix(imported, module) {
			continue
		}
		checked++
		if !allowed(t, importer, imported) {
			t.Errorf("%s may not import %s", importer, imported)
		}
	}
	if checked == 0 {
		t.Error("go list showed no imports within the module")
	}
}

func TestServicesKnowNothingOfMapReduce(t *testing.T) {
	for _, service := range []string{"resourcemanager/internal/state", "nodemanager", "internal/storage", "api"} {
		for _, part := range []string{"internal/mr/runs", "mrappmaster", "mapreduce", "internal/localcluster"} {
			if allowed(t, module+service, module+part) {
				t.Errorf("the layers let %s import %s", service, part)
			}
		}
	}
}

func TestOnlyJobsThatUseParquetOrAvroLinkIt(t *testing.T) {
	for pkg, want := range map[string][2]bool{
		"mapreduce/mapreducetest": {false, false}, "mapreduce/parquet": {true, false}, "mapreduce/avro": {false, true},
	} {
		listing, err := exec.Command("go", "list", "-deps", module+pkg).Output()
		if err != nil {
			t.Fatalf("go list: %v", err)
		}
		links := func(library string) bool { return strings.Contains(string(listing), library) }
		if got := [2]bool{links("github.com/parquet-go/"), links("github.com/twmb/avro")}; got != want {
			t.Errorf("%s links the libraries of Parquet and Avro: %v", pkg, got)
		}
	}
}
