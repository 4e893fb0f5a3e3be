//go:build integration

package endtoend

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

func TestCountingTheDictionary(t *testing.T) {
	text, err := peers.Dictionary()
	if err != nil {
		t.Fatal(err)
	}
	onBoth(t, harness.DevOptions{ResourceManagers: 3, Nodes: 3}, func(s *harness.Sandbox) {
		s.Write("gcide.txt", string(text))
		for output, flags := range map[string][]string{
			"plain": nil, "spilled": {"--split-size=3MiB", "--sort-buffer=1MiB", "--merge-width=3", "--reducers=5"},
		} {
			s.MustRun(append([]string{"mr", "wordcount", "gcide.txt", output}, flags...)...)
			if sum := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(sortedLines(s.Output(output)), "")))); sum != peers.DictionaryCounts {
				s.T.Errorf("the checksum of the %s run is %s", output, sum)
			}
		}
	})
}
