//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/base/units"
)

// The rows of the report's two tables.
var timings, comparisons [][]string

// standings are the laps of a race, by contender.
type standings struct {
	t    testing.TB
	work string
	laps map[string][]lap
}

func (s standings) ran(name string) bool { return len(s.laps[name]) > 0 }

func (s standings) walls(name string) (walls []time.Duration) {
	for _, lap := range s.laps[name] {
		walls = append(walls, lap.wall)
	}
	slices.Sort(walls)
	return walls
}

func (s standings) median(name string) time.Duration {
	walls := s.walls(name)
	return (walls[(len(walls)-1)/2] + walls[len(walls)/2]) / 2
}

// usage has the mean CPU time, which evens out the kernel's ticks, and the highest peak.
func (s standings) usage(name string) (all usage) {
	for _, lap := range s.laps[name] {
		all.cpu += lap.cpu / time.Duration(len(s.laps[name]))
		all.peak, all.anonymous = max(all.peak, lap.peak), max(all.anonymous, lap.anonymous)
	}
	return all
}

func (s standings) record(name string) {
	walls, usage := s.walls(name), s.usage(name)
	spread := seconds(walls[0]) + " to " + seconds(walls[len(walls)-1])
	var cpu, peak string
	if usage.peak > 0 { // A part of a lap has no usage of its own.
		cpu, peak = seconds(usage.cpu), mebibytes(usage.peak)
	}
	timings = append(timings, []string{s.work, name, seconds(s.median(name)), spread, cpu, peak})
}

// A target bounds a figure. The zero value only has it shown.
type target struct {
	text  string
	holds func(figure float64) bool
}

func atLeast(bound float64) target {
	return target{fmt.Sprintf("at least %v", math.Round(bound*100)/100), func(figure float64) bool { return figure >= bound }}
}

func atMost(bound float64) target {
	return target{fmt.Sprint("at most ", bound), func(figure float64) bool { return figure <= bound }}
}

// judge adds a figure to the report. At full size, a missed target fails the test.
func (s standings) judge(what string, figure float64, goal target) {
	s.t.Helper()
	var verdict string
	switch {
	case goal.holds == nil:
	case *size != 1:
		verdict = "not judged"
	case goal.holds(figure):
		verdict = "met"
	default:
		verdict = "**missed**"
		s.t.Errorf("%s is %s, and should be %s", what, round(figure), goal.text)
	}
	comparisons = append(comparisons, []string{s.work, what, round(figure), goal.text, verdict})
}

// judgeSpeed judges how many times as fast a contender is as the best of some
// peers, if any of those ran.
func (s standings) judgeSpeed(name string, goal target, peers ...string) {
	s.t.Helper()
	peers = slices.DeleteFunc(slices.Clone(peers), func(peer string) bool { return !s.ran(peer) })
	if len(peers) > 0 {
		best := slices.MinFunc(peers, func(a, b string) int { return cmp.Compare(s.median(a), s.median(b)) })
		s.judge(fmt.Sprintf("Speed of %s ÷ %s", name, best), ratio(s.median(best), s.median(name)), goal)
	}
}

// judgeUnsynced holds Heddle to the target when, like the peers, it does not wait
// for the disk. It also shows the figure for when it does.
func (s standings) judgeUnsynced(name string, goal target, peers ...string) {
	s.t.Helper()
	s.judgeSpeed(unsynced(name), goal, peers...)
	s.judgeSpeed(name, target{}, peers...)
}

func ratio[N time.Duration | units.Bytes](a, b N) float64 { return float64(a) / float64(b) }

// round keeps three digits, and all before the point.
func round(figure float64) string {
	if figure == 0 {
		return "0"
	}
	return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(math.Abs(figure))))), figure)
}

func seconds(d time.Duration) string { return round(d.Seconds()) + " s" }

func mebibytes(b units.Bytes) string { return fmt.Sprintf("%.0f MiB", ratio(b, units.MiB)) }

// printReport prints Markdown.
func printReport(w io.Writer) {
	if len(timings) == 0 {
		return
	}
	fmt.Fprintf(w, "\nCores: %d. Rounds: %d. Share of the full input: %g%%.\n", cores, *rounds, *size*100)
	printTable(w, []string{"Work", "Contender", "Median", "Spread", "CPU time", "Peak memory"}, timings)
	printTable(w, []string{"Work", "Measure", "Figure", "Target", "Verdict"}, comparisons)
}

// printTable names each work only in its first row.
func printTable(w io.Writer, heading []string, rows [][]string) {
	fmt.Fprintf(w, "\n| %s |\n|%s\n", strings.Join(heading, " | "), strings.Repeat("---|", len(heading)))
	for i, row := range rows {
		work := row[0]
		if i > 0 && work == rows[i-1][0] {
			work = ""
		}
		fmt.Fprintf(w, "| %s | %s |\n", work, strings.Join(row[1:], " | "))
	}
}
