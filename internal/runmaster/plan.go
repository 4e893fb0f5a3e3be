// Package runmaster is the ApplicationMaster of "heddle run". It runs copies of
// one command, each with a rank, until all have succeeded.
package runmaster

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/heddle/heddle/api/heddlev1"
)

// Framework is what listings call these applications.
const Framework = "run"

const (
	// planVariable holds the plan, and makes the executable act on it.
	planVariable = "HEDDLE_RUN_PLAN"

	maxContainers = 100_000
	// maxAtOnce is the most that a gang or a service may have.
	maxAtOnce = 2000
	maxPorts  = 64
)

// A Plan says what to run.
type Plan struct {
	Command     []string
	Environment map[string]string
	Containers  int
	// Ports is how many free ports each copy is given.
	Ports int
	// Retries is how often a copy, or a gang, may fail and run again.
	Retries int
	// Gang starts all copies together, and again together if one fails.
	Gang bool
	// Restart runs a copy again however it ends.
	Restart bool
	// ReaderTimeout is how long a copy holds its output back for a client that has
	// stopped reading. It is zero if no client is attached.
	ReaderTimeout time.Duration
}

// Check refuses a plan that cannot be carried out, in the words of the command line.
func (p Plan) Check() error {
	texts := slices.Concat(p.Command, slices.Collect(maps.Keys(p.Environment)), slices.Collect(maps.Values(p.Environment)))
	switch {
	case len(p.Command) == 0 || p.Command[0] == "":
		return errors.New("give a command to run")
	case slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }):
		return errors.New("the command and its environment must be UTF-8")
	case p.Containers < 1 || p.Containers > maxContainers:
		return fmt.Errorf("--containers must be from 1 to %d", maxContainers)
	case (p.Gang || p.Restart) && p.Containers > maxAtOnce:
		return fmt.Errorf("with --gang or --restart, --containers may be at most %d", maxAtOnce)
	case p.Ports < 0 || p.Ports > maxPorts:
		return fmt.Errorf("--ports must be from 0 to %d", maxPorts)
	case p.Retries < 0:
		return errors.New("--retries cannot be negative")
	default:
		return nil
	}
}

// Spec is the submission that carries out the plan in containers of a size. The
// first file is this executable, and the others are for the command.
func (p Plan) Spec(name string, size *heddlev1.Resources, files []*heddlev1.File) (*heddlev1.ApplicationSpec, error) {
	encoded, err := json.Marshal(p)
	spec := &heddlev1.ApplicationSpec{
		Name: name, Framework: Framework, LargestContainer: size, ServesNoFiles: true, Service: p.Restart,
		Master: &heddlev1.Launch{
			Command: []string{"./" + files[0].GetName()}, Environment: map[string]string{planVariable: string(encoded)}, Files: files,
		},
	}
	if p.Gang {
		spec.GangSize = uint32(p.Containers)
	}
	return spec, err
}

// secretVariable is random, and the same for all the copies that one ApplicationMaster runs.
const secretVariable = "HEDDLE_SECRET"

// A place is where one copy runs.
type place struct {
	host  string
	ports []string
}

// environment is that of one try at a rank. Peers is empty outside a gang.
func (p Plan) environment(container *heddlev1.Container, rank, try int, own place, peers string) map[string]string {
	variables := map[string]string{}
	maps.Copy(variables, p.Environment)
	maps.Copy(variables, map[string]string{
		"HEDDLE_APPLICATION": container.GetApplicationId(), "HEDDLE_HOST": own.host,
		"HEDDLE_MEMORY_BYTES": fmt.Sprint(container.GetResources().GetMemoryBytes()),
		"HEDDLE_MILLICPUS":    fmt.Sprint(container.GetResources().GetMilliCpus()),
		"HEDDLE_RANK":         strconv.Itoa(rank), "HEDDLE_SIZE": strconv.Itoa(p.Containers), "HEDDLE_ATTEMPT": strconv.Itoa(try),
	})
	if len(own.ports) > 0 {
		variables["HEDDLE_PORT"], variables["HEDDLE_PORTS"] = own.ports[0], strings.Join(own.ports, ",")
	}
	if peers != "" {
		variables["HEDDLE_PEERS"] = peers
	}
	return variables
}

// addresses lists each place's host, with its first port if it has one.
func addresses(places []place) string {
	listed := make([]string, len(places))
	for i, p := range places {
		listed[i] = p.host
		if len(p.ports) > 0 {
			listed[i] = net.JoinHostPort(p.host, p.ports[0])
		}
	}
	return strings.Join(listed, ",")
}
