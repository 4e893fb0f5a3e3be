package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

// The reference sorts nothing: a score is listed if fewer than k beat it.
func TestAgreesWithCountingBetterScores(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	scores, in := make([]score, 600), "Player,Game,Points\n"
	for i := range scores {
		scores[i] = score{Game: fmt.Sprint("game", random.IntN(1+i/4)), Points: random.IntN(30) - 20, Player: fmt.Sprint("p", i)}
		in += fmt.Sprintf("%q,%s,%d\n", scores[i].Player, scores[i].Game, scores[i].Points)
	}
	result := mapreducetest.Run(t, job, mapreducetest.Files{"scores.csv": in}, "--reducers=3", "--split-size=2KiB")
	got := slices.DeleteFunc(result.Lines(), func(line string) bool { return line == "game,points,player" })

	listed := 0
	for _, s := range scores {
		better := 0
		for _, other := range scores {
			if other.Game == s.Game && (other.Points > s.Points || other.Points == s.Points && other.Player < s.Player) {
				better++
			}
		}
		if better >= *k {
			continue
		}
		listed++
		first := slices.IndexFunc(got, func(line string) bool { return len(line) > len(s.Game) && line[:len(s.Game)+1] == s.Game+"," })
		if at := slices.Index(got, fmt.Sprintf("%s,%d,%s", s.Game, s.Points, s.Player)); at < 0 || at != first+better {
			t.Fatalf("%v is on line %d, and should be %d lines below line %d", s, at, better, first)
		}
	}
	if len(got) != listed {
		t.Errorf("got %d scores, want %d", len(got), listed)
	}
}
