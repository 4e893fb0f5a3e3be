// Package compiled gives package mapreducetest what it needs of package
// mapreduce, and no job's author does.
package compiled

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
	// Variations must give what Program gives, if its combiners are associative and commutative.
	Variations []Variation
}

// A Variation applies the Combine of one job in another way that is allowed.
type Variation struct {
	Program task.Program
	// Job is its name, and How completes "the output differs when".
	Job, How string
}

// Opaque carries a client through the public API, and shows nothing of it there.
type Opaque struct{ client *Client }

// Wrap hides a client.
func Wrap(client *Client) Opaque { return Opaque{client} }

// Unwrap undoes [Wrap].
func Unwrap(opaque Opaque) *Client { return opaque.client }
