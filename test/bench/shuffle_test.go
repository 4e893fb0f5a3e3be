//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/testbed"
)

// sortInputs writes lines that do not compress, and lines that do. Each file is named for what it has.
func sortInputs(s *harness.Sandbox) (random, urls string) {
	random, urls = "random lines", "URLs"
	writeRandomLines(s, random, sortLines)
	writeRewritten(s, urls, random, toURL(rand.New(rand.NewPCG(1, 2))))
	return random, urls
}

// Both clusters have two CPUs and the same memory in all. On two nodes, half of the shuffle crosses loopback.
func TestRaceNodes(t *testing.T) {
	const one, two = "One node of two CPUs", "Two nodes of one CPU"
	s := harness.New(t)
	random, urls := sortInputs(s)
	whole := harness.New(t).StartDev(harness.DevOptions{Nodes: 1, NodeCPUs: "2", NodeMemory: "4GiB"})
	halves := harness.New(t).StartDev(harness.DevOptions{Nodes: 2, NodeCPUs: "1", NodeMemory: "2GiB"})
	for _, input := range []string{random, urls} {
		job := []string{"mr", "sort", "--skip-sync", s.Path(input), s.Path("out")}
		spread := onCluster(halves, two, job...)
		spread.daemons = func() []int { return []int{halves.Pid("rm-1"), halves.Pid("node-1"), halves.Pid("node-2")} }
		result := race(s, "Sort of "+input+", 1 GB", checked(holdsSorted(s, input), onCluster(whole, one, job...), spread)...)
		result.judge("Time on two nodes ÷ on one", ratio(result.median(two), result.median(one)), atMost(1.2))
	}
}

// Each of two nodes sends through a link of 1 Gbit/s. A link's figure is the median
// over the rounds of [linkUse], and the lower of the two counts.
func TestRaceSlowLink(t *testing.T) {
	if *rowsFile == "" {
		runIsolated(t)
		return
	}
	const name, bitsPerSecond = "Two nodes of one CPU", 1e9
	c := testbed.Start(t, testbed.Options{Nodes: 2, DiskSize: 2 * units.GiB})
	for _, h := range c.NodeHosts {
		h.LimitSending(bitsPerSecond)
	}
	random, urls := sortInputs(c.Sandbox)
	// URLs are compressed on the way, after which the link need not be the bottleneck.
	for i, input := range []string{random, urls} {
		var uses [2][]float64
		var sent units.Bytes
		result := race(c.Sandbox, "Sort of "+input+" over 1 Gbit/s, 1 GB", contender{
			name: name, warmUp: true, check: holdsSorted(c.Sandbox, input), settle: c.AwaitIdle,
			daemons: func() (pids []int) {
				for _, h := range c.Hosts() {
					pids = append(pids, h.Service().Pid())
				}
				return pids
			},
			run: func() {
				sent = 0
				for link, samples := range sampleLinks(c, c.Start("mr", "sort", "--skip-sync", input, "out")) {
					uses[link] = append(uses[link], linkUse(samples, bitsPerSecond))
					sent += samples[len(samples)-1].sent - samples[0].sent
				}
			},
		})
		median := func(laps []float64) float64 { return slices.Sorted(slices.Values(laps[1:]))[(*rounds-1)/2] } // The first warmed up.
		use := min(median(uses[0]), median(uses[1]))
		if use > 1.1 && *size == 1 { // A smaller job is over within a few samples.
			t.Errorf("the links carried %s times their rate, so they were not limited", round(use))
		}
		result.judge("Use of the link while the shuffle crosses it", use, []target{atLeast(0.8), {}}[i])
		result.judge("Bytes sent ÷ bytes of input", ratio(sent, units.Bytes(scaled(sortLines)*lineBytes)), target{})
	}
}

// A linkSample is a reading of an interface's counter.
type linkSample struct {
	at   time.Time
	sent units.Bytes
}

// sampleLinks reads what each node has sent, every 10 ms until the job has succeeded.
func sampleLinks(c *testbed.Cluster, job *harness.Command) [][]linkSample {
	samples := make([][]linkSample, len(c.NodeHosts))
	for ended := false; !ended; time.Sleep(10 * time.Millisecond) {
		ended = job.Ended()
		for i, h := range c.NodeHosts {
			samples[i] = append(samples[i], linkSample{sent: h.Sent(), at: time.Now()})
		}
	}
	job.MustSucceed()
	return samples
}

// linkUse is the share of a link's rate that was used from the last sample before
// 1% of a job's bytes had passed to the first after 99% had. Any pause between those counts.
func linkUse(samples []linkSample, bitsPerSecond float64) float64 {
	before, after := samples[0].sent, samples[len(samples)-1].sent
	margin := (after - before) / 100
	first := samples[slices.IndexFunc(samples, func(s linkSample) bool { return s.sent > before+margin })-1]
	last := samples[slices.IndexFunc(samples, func(s linkSample) bool { return s.sent >= after-margin })]
	return 8 * float64(last.sent-first.sent) / last.at.Sub(first.at).Seconds() / bitsPerSecond
}

// runIsolated runs the test again in a process with a network of its own, and takes over its rows of the report.
func runIsolated(t *testing.T) {
	rows := harness.New(t).Path("rows.json")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$",
		"-rounds", strconv.Itoa(*rounds), "-size", fmt.Sprint(*size), "-rows", rows)
	child.Stdout, child.Stderr = t.Output(), t.Output()
	if err := child.Run(); err != nil {
		t.Error(err)
	}
	text, err := os.ReadFile(rows)
	must(t, err)
	var tables [2][][]string
	must(t, json.Unmarshal(text, &tables))
	timings, comparisons = append(timings, tables[0]...), append(comparisons, tables[1]...)
}

// saveRows is the child's side of runIsolated.
func saveRows() {
	text, err := json.Marshal([2][][]string{timings, comparisons})
	if err == nil {
		err = os.WriteFile(*rowsFile, text, 0o666)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}
