package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
)

const (
	// maxBars is about as many bars as a browser draws at once. Beyond that,
	// neighbours merge.
	maxBars = 3000
	// maxLanes bounds the height. Nodes with failures, then those that finished
	// last, are drawn first.
	maxLanes  = 600
	maxPhases = 8
	// Lanes shrink from laneHeight so that all fit in about timelineHeight pixels.
	laneHeight, minLaneHeight, timelineHeight = 22, 4, 560
	phaseColours                              = 6
	// A bar of wideShare has a few pixels even on a phone.
	wideShare = 0.015
	// A bar under phasesShare has no room for each phase, and takes the colour of the longest.
	phasesShare = 0.004
	alarm       = "alarm"
)

// A timeline shows each node's attempts side by side in lanes.
type timeline struct {
	Rows      []timelineRow
	Ticks     []tick
	Legend    []legendEntry
	BarHeight int
	// Merged says that a bar may stand for several attempts.
	Merged      bool
	HiddenNodes int
}

type timelineRow struct {
	Node   string
	Height int
	Bars   []bar
}

type bar struct {
	Y         int
	Title     string
	Container uint64
	Pieces    []piece
	// Class is "wide" if it has room for an outline, and "alarm" if it must show however short it is.
	Class string
}

// A piece is part of a bar, placed as shares of the whole time.
type piece struct {
	X, Width float64
	Class    string
}

type tick struct {
	X      float64
	Millis int64
}

type legendEntry struct{ Name, Class string }

type lane []*heddlev1.TaskAttempt

func endOf(a *heddlev1.TaskAttempt) int64 { return a.GetStartMillis() + a.GetDurationMillis() }

func taskName(stage *heddlev1.StageReport, task uint32) string {
	return fmt.Sprintf("%s %d", stage.GetName(), task)
}

func attemptName(report *heddlev1.Report, a *heddlev1.TaskAttempt) string {
	return fmt.Sprintf("%s, attempt %d, on %s",
		taskName(at(report.GetStages(), a.GetStage()), a.GetTask()), a.GetNumber()+1, at(report.GetNodes(), a.GetNode()))
}

// A drafter lays one report out.
type drafter struct {
	*timeline
	report *heddlev1.Report
	span   int64
	// grain is the shortest time that is worth a bar of its own.
	grain int64
	// classes has the style of each name in the legend.
	classes map[string]string
	colours int
}

// timelineOf returns nil if there is nothing to draw.
func timelineOf(report *heddlev1.Report) *timeline {
	if len(report.GetAttempts()) == 0 {
		return nil
	}
	d := drafter{timeline: &timeline{}, report: report, span: max(report.GetElapsedMillis(), 1), classes: map[string]string{}}
	for _, stage := range report.GetStages() {
		for _, phase := range stage.GetPhases() {
			d.phaseClass(phase)
		}
	}
	lanes := lanesByNode(report.GetAttempts())
	shown, count := nodesToShow(lanes)
	slices.SortFunc(shown, func(a, b uint32) int {
		x, y := at(report.GetNodes(), a), at(report.GetNodes(), b)
		return cmp.Or(len(x)-len(y), strings.Compare(x, y)) // So that node-9 precedes node-10.
	})
	d.HiddenNodes, d.Merged = len(lanes)-len(shown), len(report.GetAttempts()) > maxBars
	if d.Merged {
		d.grain = int64(float64(d.span) * float64(count) / maxBars)
	}
	pitch := min(max(timelineHeight/count, minLaneHeight), laneHeight)
	d.BarHeight = pitch - max(pitch/6, 1)
	for _, node := range shown {
		row := timelineRow{Node: at(report.GetNodes(), node), Height: pitch * len(lanes[node])}
		for i, l := range lanes[node] {
			row.Bars = append(row.Bars, d.bars(l, i*pitch+(pitch-d.BarHeight)/2)...)
		}
		// Failures go last, so that no neighbour is drawn over them.
		slices.SortStableFunc(row.Bars, func(a, b bar) int { return strings.Count(a.Class, alarm) - strings.Count(b.Class, alarm) })
		d.Rows = append(d.Rows, row)
	}
	d.Ticks = ticksFor(d.span)
	return d.timeline
}

// lanesByNode keeps each container's attempts in one lane, and gives the lane to
// another container once that one's last attempt has ended.
func lanesByNode(attempts []*heddlev1.TaskAttempt) map[uint32][]lane {
	attempts = slices.Clone(attempts)
	slices.SortStableFunc(attempts, func(a, b *heddlev1.TaskAttempt) int { return cmp.Compare(a.GetStartMillis(), b.GetStartMillis()) })
	var containers []lane
	places := map[uint64]int{}
	for _, a := range attempts {
		place, known := places[a.GetContainerId()]
		if !known {
			place, places[a.GetContainerId()], containers = len(containers), len(containers), append(containers, nil)
		}
		containers[place] = append(containers[place], a)
	}
	lanes := map[uint32][]lane{}
	for _, c := range containers {
		node := c[0].GetNode()
		free := slices.IndexFunc(lanes[node], func(l lane) bool { return endOf(l[len(l)-1]) <= c[0].GetStartMillis() })
		if free >= 0 {
			lanes[node][free] = append(lanes[node][free], c...)
		} else if len(lanes[node]) < maxLanes {
			lanes[node] = append(lanes[node], c)
		}
	}
	return lanes
}

func nodesToShow(lanes map[uint32][]lane) (nodes []uint32, laneCount int) {
	failures, end := map[uint32]int{}, map[uint32]int64{}
	for node := range lanes {
		for _, a := range slices.Concat(lanes[node]...) {
			failures[node] += int(min(a.GetCause(), 1))
			end[node] = max(end[node], endOf(a))
		}
	}
	for _, node := range slices.SortedFunc(maps.Keys(lanes), func(a, b uint32) int {
		return cmp.Or(failures[b]-failures[a], cmp.Compare(end[b], end[a]), cmp.Compare(a, b))
	}) {
		if laneCount+len(lanes[node]) <= maxLanes {
			nodes, laneCount = append(nodes, node), laneCount+len(lanes[node])
		}
	}
	return nodes, laneCount
}

func (d *drafter) bars(l lane, y int) (bars []bar) {
	for len(l) > 0 {
		first, n := l[0], 1
		for n < len(l) && l[n].GetState() == first.GetState() &&
			l[n].GetStage() == first.GetStage() && endOf(l[n])-first.GetStartMillis() < d.grain {
			n++
		}
		b := bar{Y: y, Container: first.GetContainerId()}
		if n == 1 {
			b.Title = fmt.Sprintf("%s: %s, %s", attemptName(d.report, first), stateName(first.GetState()), millis(first.GetDurationMillis()))
			if first.GetStatus() != "" {
				b.Title += "\n" + first.GetStatus()
			}
			b.Pieces = d.pieces(first)
			if share(first.GetDurationMillis(), d.span) < phasesShare {
				b.Pieces = []piece{d.piece(first.GetStartMillis(), endOf(first), d.class(first, longestPhase(first)))}
			}
		} else {
			b.Title = fmt.Sprintf("%d attempts of %s: %s", n, at(d.report.GetStages(), first.GetStage()).GetName(), stateName(first.GetState()))
			b.Pieces = []piece{d.piece(first.GetStartMillis(), endOf(l[n-1]), d.class(first, longestPhase(first)))}
		}
		if share(endOf(l[n-1])-first.GetStartMillis(), d.span) >= wideShare {
			b.Class = "wide"
		} else if first.GetState() == heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_FAILED {
			b.Class = alarm
		}
		bars, l = append(bars, b), l[n:]
	}
	return bars
}

func (d *drafter) pieces(a *heddlev1.TaskAttempt) (pieces []piece) {
	from := a.GetStartMillis()
	if a.GetState() != succeeded && a.GetState() != running {
		return []piece{d.piece(from, endOf(a), d.class(a, 0))}
	}
	starts := a.GetPhaseStartMillis()[:min(len(a.GetPhaseStartMillis()), maxPhases)]
	for phase, next := range starts {
		to := min(a.GetStartMillis()+next, endOf(a))
		pieces, from = append(pieces, d.piece(from, to, d.class(a, phase))), to
	}
	return append(pieces, d.piece(from, endOf(a), d.class(a, len(starts))))
}

func longestPhase(a *heddlev1.TaskAttempt) (longest int) {
	var from, most int64
	for phase, to := range append(slices.Clip(a.GetPhaseStartMillis()), a.GetDurationMillis()) {
		if to-from > most {
			longest, most = phase, to-from
		}
		from = to
	}
	return longest
}

// piece is never too thin to see.
func (d *drafter) piece(from, to int64, class string) piece {
	return piece{share(from, d.span), max(share(to-from, d.span), 0.001), class}
}

func (d *drafter) class(a *heddlev1.TaskAttempt, phase int) string {
	if a.GetState() != succeeded && a.GetState() != running {
		state := stateName(a.GetState())
		return d.enter(state, state)
	}
	stage := at(d.report.GetStages(), a.GetStage())
	return d.phaseClass(cmp.Or(at(stage.GetPhases(), uint32(phase)), stage.GetName()))
}

func (d *drafter) phaseClass(name string) string {
	if class, known := d.classes[name]; known {
		return class
	}
	d.colours++
	return d.enter(name, fmt.Sprint("phase-", (d.colours-1)%phaseColours))
}

func (d *drafter) enter(name, class string) string {
	if _, known := d.classes[name]; !known {
		d.classes[name], d.Legend = class, append(d.Legend, legendEntry{name, class})
	}
	return class
}

func ticksFor(span int64) (ticks []tick) {
	const second, minute, hour, most = 1000, 60_000, 3_600_000, 9
	step := (span/most/hour + 1) * hour
	for _, round := range []int64{
		30 * minute, 10 * minute, 5 * minute, 2 * minute, minute, 30 * second, 10 * second, 5 * second, 2 * second, second, 500, 200, 100, 50, 10,
	} {
		if span/round < most {
			step = round
		}
	}
	for n := range span/step + 1 {
		if x := share(n*step, span); x < 0.96 {
			ticks = append(ticks, tick{x, n * step})
		}
	}
	return ticks
}
