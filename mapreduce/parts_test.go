package mapreduce_test

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

func TestNamedOutputsOfMapsAndReduces(t *testing.T) {
	seen := mapreduce.NamedOutput("seen", mapreduce.Output[string, int]{})
	shops := mapreduce.NamedOutput("by/shop", mapreduce.Output[string, sale]{
		Format: mapreduce.CSV[string, sale]{}, Folder: func(shop string, _ sale) string { return shop },
	})
	job := mapreduce.Job[string, int]{
		Map: func(t *mapreduce.Task, line []byte, emit func(string, int)) error {
			seen(t, "map", len(line))
			emit(string(line), 1)
			return nil
		},
		TotalOrder: true, Reducers: 2,
		Reduce: func(t *mapreduce.Task, shop string, _ iter.Seq[int], emit func(string, int)) error {
			emit(shop, 0)
			if shop == "a" {
				seen(t, "reduce", 0)
				shops(t, shop, sale{Shop: shop})
			}
			return nil
		},
	}
	want := files{
		"part-00000": "a\t0\n", "part-00001": "bb\t0\n",
		"seen/part-m-00000": "map\t1\nmap\t2\n", "seen/part-r-00000": "reduce\t0\n",
		"by/shop/a/part-r-00000.csv": "Shop,UnitPrice,Count\na,0,\n",
	}
	equal(t, mapreducetest.Run(t, job, files{"in": "a\nbb\n"}).Files, want)

	type outputs = map[string]mapreduce.AnyJob
	piped := mapreducetest.Run(t,
		mapreduce.Pipeline{Outputs: outputs{"x": job, "y": mapreduce.StageOf(job).To(job.Output)}}, files{"in": "a\nbb\n"})
	equal(t, piped.Lines("seen"), []string{"map\t1", "map\t2", "map\t1", "map\t2", "reduce\t0", "reduce\t0"})
	equal(t, piped.Files["seen/part-r-00000-x"], "reduce\t0\n")
	equal(t, piped.Lines("y"), []string{"a\t0", "bb\t0"})
	refused(t, mapreduce.Pipeline{Outputs: outputs{"by": job}}, files{"in": "a\n"}, nil, "output by/shop: one of the Pipeline's Outputs")
}

func TestAKeysFolderCannotBeANamedOutputs(t *testing.T) {
	refunds := mapreduce.NamedOutput("refunds", mapreduce.Output[string, nothing]{})
	job := byFirstField(false)
	job.Map = func(t *mapreduce.Task, line []byte, emit func(string, nothing)) error {
		refunds(t, string(line), nothing{})
		emit(string(line), nothing{})
		return nil
	}
	equal(t, mapreducetest.Run(t, job, files{"in": "sales 1\n"}).Lines("refunds"), []string{"sales 1"})
	refused(t, job, files{"in": "refunds 1\n"}, nil, `"refunds" is both a key's and a named output's`)
}

func byFirstField(mapOnly bool) mapreduce.Job[string, nothing] {
	return mapreduce.Job[string, nothing]{
		Map: func(_ *mapreduce.Task, line []byte, emit func(string, nothing)) error {
			emit(string(line), nothing{})
			return nil
		},
		MapOnly: mapOnly,
		Output:  mapreduce.Output[string, nothing]{Folder: func(key string, _ nothing) string { return strings.Split(key, " ")[0] }},
	}
}

func TestFoldersOutnumberTheOpenParts(t *testing.T) {
	const folders = 30
	random := rand.New(rand.NewPCG(4, 4))
	var in strings.Builder
	want := map[string][]string{}
	for i := range 400 {
		folder := "k=" + strconv.Itoa(random.IntN(folders)) + "/sub"
		line := fmt.Sprintf("%s %03d", folder, i)
		want[folder] = append(want[folder], line)
		in.WriteString(line + "\n")
	}
	for _, mapOnly := range []bool{false, true} {
		result := mapreducetest.Run(t, byFirstField(mapOnly), files{"in": in.String()}, "--memory=128MiB")
		for _, folder := range slices.Sorted(maps.Keys(want)) {
			equal(t, result.Lines(folder), want[folder])
		}
		equal(t, len(result.Files), folders)
		equal(t, len(result.Warnings), 0)
	}
}

// byRemainder writes each number in one of 100 folders, which it goes round.
func byRemainder[V any](value func(n int) V) mapreduce.Job[int, V] {
	return mapreduce.Job[int, V]{
		Map: func(_ *mapreduce.Task, line []byte, emit func(int, V)) error {
			count, err := strconv.Atoi(string(line))
			for n := range count {
				emit(n, value(n))
			}
			return err
		},
		MapOnly: true,
		Output: mapreduce.Output[int, V]{
			Format: mapreduce.JSON[int, V]{}, Folder: func(n int, _ V) string { return mapreduce.HiveFolder("r", strconv.Itoa(n%100)) },
		},
	}
}

func TestPairsThatWaitOnDiskComeBackWholeAndInOrder(t *testing.T) {
	type row struct {
		N    int `heddle:"-"`
		Text string
	}
	const count = 30_000 // They outgrow the memory for waiting pairs several times.
	text := strings.Repeat("x", 300)
	job := byRemainder(func(n int) row { return row{n, text} })
	result := mapreducetest.Run(t, job, files{"in": strconv.Itoa(count)}, "--memory=64MiB")
	equal(t, len(result.Files), 100)
	for r := range 100 {
		var want strings.Builder
		for n := r; n < count; n += 100 {
			fmt.Fprintf(&want, "{\"N\":%d,\"Text\":%q}\n", n, text)
		}
		if result.Files[fmt.Sprintf("r=%d/part-00000.jsonl", r)] != want.String() {
			t.Fatalf("folder %d has other rows", r)
		}
	}
}

func TestPairsWithNoEncodingGetExtraParts(t *testing.T) {
	result := mapreducetest.Run(t, byRemainder(func(n int) any { return n }), files{"in": "200"}, "--memory=64MiB")
	equal(t, result.Lines("r=7"), []string{"7", "107"})
	equal(t, len(result.Files), 200)
	equal(t, len(result.Warnings), 1)
}

func TestAFolderCannotLeaveTheOutputOrHide(t *testing.T) {
	for _, folder := range []string{"", "..", "a/../../b", "/etc", "a/", "_SUCCESS", ".hidden", "a\x00"} {
		refused(t, byFirstField(true), files{"in": folder + " 1\n"}, nil, "cannot be a folder of the output")
	}
}
