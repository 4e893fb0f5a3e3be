package streaming

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/mr/streaming/spec"
)

// Settings are what the client tells the planner and the tasks.
type Settings struct {
	Properties spec.Properties
	// Env holds the -cmdenv entries.
	Env []string
	// Shipped names the files and archives in the container's directory.
	Shipped []string
}

// Each of a job's arguments starts with one of these.
const (
	propertyTag = "property"
	envTag      = "env"
	shippedTag  = "file"
)

// Arguments encodes the settings as a job's arguments, which unlike its
// properties may hold any bytes. Equal settings give equal arguments.
func (s Settings) Arguments() (arguments [][]byte) {
	add := func(tag, text string) { arguments = append(arguments, []byte(tag+":"+text)) }
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		add(propertyTag, name+"="+s.Properties[name])
	}
	for _, entry := range s.Env {
		add(envTag, entry)
	}
	for _, name := range s.Shipped {
		add(shippedTag, name)
	}
	return arguments
}

func parseSettings(arguments [][]byte) (Settings, error) {
	s := Settings{Properties: spec.Properties{}}
	for _, argument := range arguments {
		switch tag, text, _ := strings.Cut(string(argument), ":"); tag {
		case propertyTag:
			name, value, _ := strings.Cut(text, "=")
			s.Properties[name] = value
		case envTag:
			s.Env = append(s.Env, text)
		case shippedTag:
			s.Shipped = append(s.Shipped, text)
		default:
			return Settings{}, fmt.Errorf("unknown argument %q of a streaming job", argument)
		}
	}
	return s, nil
}
