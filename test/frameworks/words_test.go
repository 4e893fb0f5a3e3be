//go:build integration

package frameworks

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/test/internal/peers"
)

// text is the input of most jobs: two files of a dictionary. A job that can be held waits in the second.
var text = sync.OnceValues(func() (map[string]string, error) {
	const linesPerFile = 2000
	dictionary, err := peers.Dictionary()
	if err != nil {
		return nil, err
	}
	lines := bytes.SplitAfterN(dictionary, []byte("\n"), 2*linesPerFile+1)
	return map[string]string{
		"first":  string(bytes.Join(lines[:linesPerFile], nil)),
		"second": string(bytes.Join(lines[linesPerFile:2*linesPerFile], nil)) + "hold\n",
	}, nil
})

var stopWords = []string{"a", "of", "the"}

// writeText puts the text in the test's folder "in".
func (s *site) writeText() {
	for name, content := range must(text())(s.t) {
		s.files.Write("in/"+name, []byte(content))
	}
}

// writeStopWords returns the path of a local file for a job to ship.
func (s *site) writeStopWords() string {
	return s.user.Write(s.control+"/stop.txt", strings.Join(stopWords, "\n")+"\n")
}

func (s *site) wordCounts(leftOut ...string) map[string]int {
	counts := map[string]int{}
	for _, content := range must(text())(s.t) {
		for word := range strings.FieldsSeq(content) {
			if !slices.Contains(leftOut, word) {
				counts[word]++
			}
		}
	}
	return counts
}

// wantCounts checks that the files in the folder "counts" have a line of "word TAB count" for each word of the text.
func (s *site) wantCounts(leftOut ...string) {
	const dir = "counts"
	s.t.Helper()
	var got, want []string
	for word, count := range s.wordCounts(leftOut...) {
		want = append(want, fmt.Sprintf("%s\t%d\n", word, count))
	}
	for content := range maps.Values(s.read(dir)) {
		got = slices.AppendSeq(got, strings.Lines(content))
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("%s has %d lines, and should have %d:\n%.2000s", dir, len(got), len(want), diff)
	}
}
