package endtoend

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/test/internal/harness"
)

// A probe is one job of the program in testdata/probe, with a map for each word
// that it is given. The map of "hold" waits for release, that of "nap" takes a
// moment, and that of "boom" panics.
type probe struct {
	*harness.Sandbox
	name, input, output string
}

func newProbe(s *harness.Sandbox, name string, words ...string) *probe {
	s.T.Helper()
	p := &probe{Sandbox: s.WithBinary(harness.BuildOutside(s.T, "test/endtoend/testdata/probe")), name: name, output: name + "/out"}
	for i, word := range words {
		line := fmt.Sprintf("%-8s common\n", word)
		p.input += line
		s.Write(fmt.Sprintf("%s/in/%d-%s", name, i, word), line)
	}
	s.Write(name+"/started", "")
	return p
}

func (p *probe) args(more ...string) []string {
	return append([]string{"--control", p.Path(p.name), "--split-size=16B", "--speculate=false", p.name + "/in", p.output}, more...)
}

func (p *probe) start(more ...string) *harness.Command {
	p.T.Helper()
	return p.Start(p.args(more...)...)
}

// started names the input of each map attempt so far.
func (p *probe) started() []string {
	return slices.Sorted(strings.FieldsSeq(p.Read(p.name + "/started")))
}

func (p *probe) holding() bool {
	return slices.ContainsFunc(p.started(), func(name string) bool { return strings.HasSuffix(name, "-hold") })
}

// startHeld returns once a map of the job waits for release.
func (p *probe) startHeld(more ...string) *harness.Command {
	p.T.Helper()
	client := p.start(more...)
	client.Await("a map to be held", p.holding)
	return client
}

func (p *probe) release() { p.Write(p.name+"/released", "") }

func (p *probe) assertOutput() {
	p.T.Helper()
	assertCounts(p.Sandbox, p.output, p.input)
}
