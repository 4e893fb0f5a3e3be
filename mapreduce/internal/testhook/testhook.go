// Package testhook gives package mapreducetest what it needs of package
// mapreduce, and no job's author does.
package testhook

import (
	"github.com/heddle/heddle/internal/client/mrjob"
	"github.com/heddle/heddle/internal/mr/task"
)

// A Client is the submitting side of one program.
type Client struct {
	// Inputs are the names of its inputs. The plain one is "".
	Inputs []string
	// Request describes a run over those paths, with no output yet.
	Request func(inputs, sides []string) (mrjob.Request, error)
	// Program is what a worker would load.
	Program task.Program
	// Variations must give what Program gives, if its combiners are lawful.
	Variations []Variation
}

// A Variation applies the Combine of one job in another way that is allowed.
type Variation struct {
	Program task.Program
	// Job is its name, and How completes "the output differs when".
	Job, How string
}

// NewClient takes a mapreduce.Program, which this package cannot name, and its
// flags and arguments. Package mapreduce sets it.
var NewClient func(program any, args []string) (*Client, error)
