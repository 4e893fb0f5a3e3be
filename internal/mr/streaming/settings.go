package streaming

import (
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/mr/engine/ordered"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
)

// Settings are what the client tells the planner and the tasks.
type Settings struct {
	Stages []spec.Stage
	// Shipped names the files and archives in the container's directory.
	Shipped []string
	// AsHadoop says that the job was submitted under one of Hadoop's command names.
	AsHadoop bool
}

// Arguments encodes the settings as a job's arguments, which unlike its
// properties may hold any bytes. Equal settings give equal arguments.
func (s Settings) Arguments() ([][]byte, error) {
	codec, err := ordered.ForValues[Settings]()
	if err != nil {
		return nil, err
	}
	return [][]byte{codec.Append(nil, s)}, nil
}

func parseSettings(arguments [][]byte) (s Settings, _ error) {
	codec, err := ordered.ForValues[Settings]()
	if err == nil {
		s, err = codec.Decode(slices.Concat(arguments...))
	}
	if err != nil {
		return s, fmt.Errorf("the arguments of a streaming job: %w", err)
	}
	return s, nil
}
