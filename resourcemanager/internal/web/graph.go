package web

import (
	"fmt"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
)

// The sizes of a graph's parts, in pixels.
const (
	boxWidth, boxHeight = 176, 58
	columnGap, rowGap   = 48, 16
	boxPadding          = 12
	// maxLabelRunes fit a box.
	maxLabelRunes = 21
	// maxBoxes is twice what a MapReduce job can have.
	maxBoxes = 256
)

// A graph shows which stage reads which, from left to right.
type graph struct {
	Width, Height int
	Boxes         []box
	// Edges are SVG paths.
	Edges []string
}

type box struct {
	*heddlev1.StageSummary
	X, Y int
	// Label is the name, cut to fit.
	Label string
	Class string
	// Filled is the length of its meter.
	Filled int

	sources []int
	// The stage has its row to itself from its column to lastColumn, so that the
	// edges to its readers cross no box.
	column, lastColumn, row int
}

// graphOf returns nil for a job that is no more than a map and a reduce.
func graphOf(app *heddlev1.Application) *graph {
	stages := app.GetSummary().GetStages()
	if len(stages) > maxBoxes || len(stages) <= 2 {
		return nil
	}
	g := &graph{Boxes: make([]box, len(stages))}
	for i, stage := range stages {
		b := box{
			StageSummary: stage, Label: stage.GetName(), Class: stageClass(app, stage),
			Filled: int(clamp(stage.GetProgress()) * (boxWidth - 2*boxPadding)),
		}
		if name := []rune(b.Label); len(name) > maxLabelRunes {
			b.Label = string(name[:maxLabelRunes/2]) + "…" + string(name[len(name)-maxLabelRunes/2:])
		}
		for _, source := range stage.GetSources() {
			if uint64(source) < uint64(i) && !slices.Contains(b.sources, int(source)) {
				b.sources = append(b.sources, int(source))
			}
		}
		g.Boxes[i] = b
	}
	g.chooseColumns()
	g.chooseRows()
	for i := range g.Boxes {
		b := &g.Boxes[i]
		b.X, b.Y = 1+b.column*(boxWidth+columnGap), 1+b.row*(boxHeight+rowGap)
		g.Width, g.Height = max(g.Width, b.X+boxWidth+1), max(g.Height, b.Y+boxHeight+1)
		for _, source := range b.sources {
			from := g.Boxes[source]
			g.Edges = append(g.Edges, fmt.Sprintf("M%d %dH%dC%d %[2]d %[4]d %[5]d %[6]d %[5]d",
				from.X+boxWidth, from.Y+boxHeight/2, b.X-columnGap, b.X-columnGap/2, b.Y+boxHeight/2, b.X))
		}
	}
	return g
}

func stageClass(app *heddlev1.Application, stage *heddlev1.StageSummary) string {
	switch {
	case stage.GetDone() == stage.GetTasks():
		return "succeeded"
	case stage.GetRunning() > 0 && underway(app):
		return "running"
	case stage.GetFailedAttempts() > 0:
		return "failed"
	default:
		return "stopped"
	}
}

// chooseColumns puts a stage after all that it reads, and one that reads files
// just before its first reader.
func (g *graph) chooseColumns() {
	firstReader := make([]int, len(g.Boxes))
	for i := range g.Boxes {
		b := &g.Boxes[i]
		for _, source := range b.sources {
			b.column = max(b.column, g.Boxes[source].column+1)
		}
		b.lastColumn = b.column
		for _, source := range b.sources {
			g.Boxes[source].lastColumn = max(g.Boxes[source].lastColumn, b.column-1)
			if firstReader[source] == 0 || b.column < firstReader[source] {
				firstReader[source] = b.column
			}
		}
	}
	for i := range g.Boxes {
		if len(g.Boxes[i].sources) == 0 {
			g.Boxes[i].column = max(0, firstReader[i]-1)
		}
	}
}

// chooseRows keeps a stage level with its last source, or else as high as there is room.
func (g *graph) chooseRows() {
	for i := range g.Boxes {
		b := &g.Boxes[i]
		taken := map[int]bool{}
		for _, other := range g.Boxes[:i] {
			if other.column <= b.lastColumn && b.column <= other.lastColumn {
				taken[other.row] = true
			}
		}
		if len(b.sources) > 0 {
			b.row = g.Boxes[b.sources[len(b.sources)-1]].row
		}
		for next := 0; taken[b.row]; next++ {
			b.row = next
		}
	}
}
