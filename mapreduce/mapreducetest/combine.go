package mapreducetest

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/mapreduce/internal/compiled"
)

// roundingError is the relative difference that adding floats in another order may make.
const roundingError = 1e-9

func checkCombiners(client *compiled.Client, usual Files, run func(task.Program) (Result, error)) (warning string) {
	for _, variation := range client.Variations {
		varied, err := run(variation.Program)
		change := difference(usual, varied.Files)
		if err != nil {
			change = "the job fails: " + err.Error()
		}
		if change == "" {
			continue
		}
		// A job that never gives the same output twice says nothing of its Combine.
		if again, err := run(client.Program); err != nil || difference(usual, again.Files) != "" {
			return ""
		}
		return fmt.Sprintf("the Combine of %s changes the result: when %s, %s. A cluster applies it any number of times and in any order, "+
			"so it must be associative and commutative, and Reduce must not depend on it", variation.Job, variation.How, change)
	}
	return ""
}

// difference describes the first line that differs. The order of a key's values
// is open, and so then is that of a file's lines.
func difference(usual, varied Files) string {
	all := maps.Clone(usual)
	maps.Copy(all, varied)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		was, is := slices.Sorted(strings.Lines(usual[name])), slices.Sorted(strings.Lines(varied[name]))
		if len(was) != len(is) {
			return fmt.Sprintf("%s has %d lines and not %d", name, len(is), len(was))
		}
		for i := range was {
			if !alike(was[i], is[i]) {
				return fmt.Sprintf("%s has %.100q in place of %.100q", name, strings.TrimSuffix(is[i], "\n"), strings.TrimSuffix(was[i], "\n"))
			}
		}
	}
	return ""
}

var number = regexp.MustCompile(`-?\d+(\.\d+)?([eE][-+]?\d+)?`)

// alike reports whether two lines differ only by the rounding of floats.
func alike(a, b string) bool {
	return a == b || slices.Equal(number.Split(a, -1), number.Split(b, -1)) &&
		slices.EqualFunc(number.FindAllString(a, -1), number.FindAllString(b, -1), func(a, b string) bool {
			x, _ := strconv.ParseFloat(a, 64)
			y, _ := strconv.ParseFloat(b, 64)
			return a == b || strings.ContainsAny(a+b, ".eE") && math.Abs(x-y) <= roundingError*max(math.Abs(x), math.Abs(y))
		})
}
