package web

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestGraphsRunLeftToRightAndCrossNoBox(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		summary, edges := new(heddlev1.Summary), 0
		for i := range 3 + random.IntN(12) {
			stage := new(heddlev1.StageSummary)
			for _, source := range random.Perm(i)[:min(i, random.IntN(3))] {
				stage.Sources, edges = append(stage.Sources, uint32(source)), edges+1
			}
			summary.Stages = append(summary.Stages, stage)
		}
		g := graphOf(&heddlev1.Application{Summary: summary})
		if len(g.Edges) != edges {
			t.Fatalf("%d edges are drawn for %v", len(g.Edges), summary)
		}
		for i, b := range g.Boxes {
			for j, other := range g.Boxes {
				if i != j && b.X == other.X && b.Y == other.Y {
					t.Fatalf("stages %d and %d overlap in %v", i, j, summary)
				}
				for _, source := range b.GetSources() {
					if from := g.Boxes[source]; from.X >= b.X || other.Y == from.Y && from.X < other.X && other.X < b.X {
						t.Fatalf("the edge from %d to %d runs backwards or through %d in %v", source, i, j, summary)
					}
				}
			}
		}
	}
}

func TestAGraphThatMakesNoSenseIsStillDrawn(t *testing.T) {
	app := &heddlev1.Application{Summary: &heddlev1.Summary{Stages: []*heddlev1.StageSummary{
		{Name: "<script>", Sources: []uint32{0, 2, 1 << 31}}, {Sources: []uint32{0, 0}, Checkpoint: true}, {Progress: -3},
	}}}
	var html strings.Builder
	if err := parseTemplates().ExecuteTemplate(&html, "graph", graphOf(app)); err != nil {
		t.Fatal(err)
	}
	if got := html.String(); strings.Contains(got, "<script>") || strings.Count(got, "<path") != 1 || strings.Count(got, "checkpoint") != 1 {
		t.Errorf("the drawing is %s", got)
	}
}
