// Newbuild counts words, each after a prefix. TestRaceNewBinary changes the prefix before each build.
package main

import (
	"strings"

	"github.com/heddle/heddle/mapreduce"
)

const prefix = "PREFIX"

var job = mapreduce.Job[string, int64]{
	Name: "newbuild",
	Map: func(_ *mapreduce.Task, line []byte, emit func(string, int64)) error {
		for word := range strings.FieldsSeq(string(line)) {
			emit(prefix+word, 1)
		}
		return nil
	},
	Combine: mapreduce.Sum[int64],
}

func main() { mapreduce.Main(job) }
