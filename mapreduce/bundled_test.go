package mapreduce_test

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
)

func TestWordCountSplitsAtASCIIWhiteSpace(t *testing.T) {
	r := mustRun(t, bundledJob("wordcount"), text(t, "\ufeff a\tb\va\fb\r\nc\u00a0d \x85 \x00\x1f\x08\x0e!\ra"))
	equal(t, r.output(), "\x00\x1f\x08\x0e!\t1\na\t3\nb\t2\nc\u00a0d\t1\n\x85\t1\n")
}

func TestSortChangesNoLine(t *testing.T) {
	equal(t, mustRun(t, bundledJob("sort"), text(t, "b\tz\r\n\na\rc\nb\tz\r\nb"), "--reducers=3").output(), "\na\rc\nb\nb\tz\r\nb\tz\r\n")
}

func TestGrep(t *testing.T) {
	input := text(t, "cat cot\r\ndog\ncat\n")
	equal(t, mustRun(t, bundledJob("grep"), input, "c.t$").output(), "cat cot\ncat\n")
	equal(t, mustRun(t, bundledJob("grep"), input, "zzz").output(), "")
	equal(t, mustRun(t, bundledJob("grep"), input, "--count-matches", "c.t").output(), "2\tcat\n1\tcot\n")
}

func TestEmptyInputGivesEmptyOutput(t *testing.T) {
	for _, name := range []string{"wordcount", "sort", "terasort"} {
		equal(t, mustRun(t, bundledJob(name), text(t, ""), "--reducers=2").output(), "")
	}
	equal(t, mustRun(t, bundledJob("teragen"), "", "0").output(), "")
}

func TestTeraSort(t *testing.T) {
	generated := mustRun(t, bundledJob("teragen"), "", "1000", "--split-size=7000B")
	all := generated.output()
	equal(t, all, mustRun(t, bundledJob("teragen"), "", "1000").output())
	// The benchmark's authors chose the constants so that the first key spells this.
	equal(t, all[:48], "JimGrayRIP\x00\x11"+strings.Repeat("0", 32)+"\x88\x99\xaa\xbb")

	var records []string
	var checksum uint64
	for record := range slices.Chunk([]byte(all), 100) {
		records = append(records, string(record))
		checksum += uint64(crc32.ChecksumIEEE(record))
	}
	slices.Sort(records)
	sorted := mustRun(t, bundledJob("terasort"), generated.dir, "--reducers=3")
	equal(t, sorted.output(), strings.Join(records, ""))
	equal(t, mustRun(t, bundledJob("teravalidate"), sorted.dir, "--split-size=4321B").output(), fmt.Sprintf("checksum\t%x\n", checksum))

	for name, c := range map[string]struct{ input, splitSize, place string }{
		"in a chunk":     {folder(t, "a", records[1]+records[0]), "1MiB", "/a, offset 100"},
		"between chunks": {folder(t, "a", records[1]+records[0]), "100B", "offset 100 of"},
		"between files":  {folder(t, "a", records[1], "b", records[0]), "1MiB", "/b is"},
	} {
		t.Run(name, func(t *testing.T) {
			failure := attempt(t, bundledJob("teravalidate"), c.input, "--split-size", c.splitSize).Failure
			contains(t, failure.GetMessage()+failure.GetPosition(), "out of order", c.place)
		})
	}
	contains(t, attempt(t, bundledJob("terasort"), text(t, all[:150])).Failure.GetMessage(), "ends inside a record")
}
