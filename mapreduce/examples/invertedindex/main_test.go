package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

func TestAgreesWithSearchingEachFile(t *testing.T) {
	const fileCount = 6
	random := rand.New(rand.NewPCG(1, 1))
	words := []string{"a", "an", "ant", "Ant", "bee", "BEE", "beetle", "moth", "wasp"}
	files := mapreducetest.Files{}
	for i := range fileCount {
		for range 4 << i {
			files[fmt.Sprint(i)] += words[random.IntN(len(words))] + []string{" ", ", ", "\n", "--"}[random.IntN(4)]
		}
	}
	want := map[string][]posting{}
	for _, word := range []string{"a", "an", "ant", "bee", "beetle", "moth", "wasp"} {
		for i := range fileCount {
			if n := len(regexp.MustCompile(`(?i)\b`+word+`\b`).FindAllString(files[fmt.Sprint(i)], -1)); n > 0 {
				want[word] = append(want[word], posting{fmt.Sprint(i), n})
			}
		}
	}
	got := map[string][]posting{}
	lines := mapreducetest.Run(t, job, files, "--reducers=2", "--split-size=200B").Lines()
	for _, line := range lines {
		var e entry
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		for _, p := range e.Postings {
			got[e.Word] = append(got[e.Word], posting{path.Base(p.File), p.Count})
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || len(lines) != len(want) {
		t.Errorf("%d lines (-want +got):\n%s", len(lines), diff)
	}
}
