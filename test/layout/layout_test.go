// Package layout checks that imports run the way docs/architecture.md says.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/heddle/heddle/"

// A group may import itself, the generated code, and the groups on later lines but for those that it must not know.
type group struct {
	folders []string
	// mustNotKnow are folders of groups on later lines.
	mustNotKnow []string
}

const generated = "api/heddlev1"

var (
	services = []string{"resourcemanager", "nodemanager"}
	masters  = []string{"mrappmaster", "internal/runmaster", "internal/yarn/yarnmaster"}
)

var groups = []group{
	{folders: []string{"cmd", "test"}},
	{[]string{"mapreduce"}, slices.Concat(services, []string{"internal/admin"})},
	{folders: []string{"internal/admin"}},
	{[]string{"internal/client"}, services},
	{[]string{"internal/localcluster"}, slices.Concat(masters, []string{"internal/mr"})},
	{[]string{"resourcemanager"}, slices.Concat(masters, []string{"nodemanager", "internal/mr"})},
	{[]string{"nodemanager"}, slices.Concat(masters, []string{"internal/mr"})},
	{[]string{"mrappmaster"}, masters},
	{[]string{"internal/runmaster"}, slices.Concat(masters, []string{"internal/mr"})},
	{[]string{"internal/yarn/yarnmaster"}, []string{"internal/mr"}},
	{[]string{"internal/yarn/yarnlaunch", "internal/yarn/yarnhistory"}, []string{"internal/mr"}},
	{folders: []string{"internal/mr"}},
	{folders: []string{"api"}},
	{folders: []string{"internal/cluster"}},
	{folders: []string{"internal/storage"}},
	{folders: []string{"internal/hadoop"}},
	{folders: []string{"internal/base"}},
}

func within(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(pkg+"/", module+folder+"/") })
}

func levelOf(t *testing.T, pkg string) int {
	t.Helper()
	level := slices.IndexFunc(groups, func(g group) bool { return within(pkg, g.folders...) })
	if level < 0 {
		t.Fatalf("%s is in no group", pkg)
	}
	return level
}

func allowed(t *testing.T, importer, imported string) bool {
	t.Helper()
	from, to := levelOf(t, importer), levelOf(t, imported)
	if within(importer, generated) || within(imported, generated) {
		return within(imported, generated)
	}
	return to == from || to > from && !within(imported, groups[from].mustNotKnow...)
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
		for _, part := range []string{"internal/mr/engine/runs", "mrappmaster", "mapreduce", "internal/localcluster"} {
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

func TestJobsDoNotLinkYARNsMessages(t *testing.T) {
	listing, err := exec.Command("go", "list", "-deps", module+"mapreduce").Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	if strings.Contains(string(listing), module+"internal/hadoop/yarnpb") {
		t.Error("every job's executable would carry them, and register them as it starts")
	}
}
