package allocator

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

const (
	maxPlaceName = 255
	// invalidLabel makes MapReduce fail its job at once, with our text.
	invalidLabel = "org.apache.hadoop.yarn.exceptions.InvalidLabelResourceRequestException"
)

var (
	// minimum is the least that is granted. YARN rounds asks up too, and the distributed shell's default of 10 MiB relies on that.
	minimum        = resource.Amount{Memory: int64(128 * units.MiB), CPU: int64(units.CPU)}
	unknownMaximum = resource.Amount{Memory: int64(256 * units.TiB), CPU: int64(1_000_000 * units.CPU), GPUs: int64(units.MaxGPUs)}
)

// A count is one entry of an allocate call's asks.
type count struct {
	key     askKey
	rounded resource.Amount
	name    string
	place
}

// read checks an allocate call, and returns its asks.
func (a *Allocator) read(request *yarnpb.AllocateRequest) ([]count, error) {
	switch {
	case len(request.GetUpdateRequests()) > 0:
		return nil, ipc.Errorf(yarn.Unsupported, "Heddle does not support container updates: a container keeps its size and execution type")
	case len(request.GetSchedulingRequests()) > 0:
		return nil, ipc.Errorf(yarn.Unsupported, "Heddle does not support scheduling requests or placement constraints: use resource requests")
	}
	blacklisted := request.GetBlacklistRequest().GetBlacklistAdditions()
	if i := slices.IndexFunc(blacklisted, func(name string) bool { return name == anywhere || !isPlace(name) }); i >= 0 {
		return nil, ipc.Errorf(yarn.InvalidResourceRequest, "a blacklist has hosts and racks, but not %.80q", blacklisted[i])
	}
	counts := make([]count, len(request.GetAsk()))
	for i, ask := range request.GetAsk() {
		var err error
		if counts[i], err = a.readAsk(ask); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

func (a *Allocator) readAsk(ask *yarnpb.ResourceRequest) (count, error) {
	asked, err := yarn.ResourcesOf(ask.GetCapability())
	if err != nil {
		return count{}, err
	}
	size := resource.Of(asked)
	c := count{
		key:     askKey{priority: ask.GetPriority().GetPriority(), requestID: ask.GetAllocationRequestId(), size: size},
		rounded: size.Max(minimum.Min(a.maximum())), name: ask.GetResourceName(),
		// There is nothing within a host to narrow it to.
		place: place{count: max(int(ask.GetNumContainers()), 0), narrow: !ask.GetRelaxLocality() && !isHost(ask.GetResourceName())},
	}
	execution := ask.GetExecutionTypeRequest()
	switch label := strings.TrimSpace(ask.GetNodeLabelExpression()); {
	case !isPlace(c.name):
		return c, ipc.Errorf(yarn.InvalidResourceRequest, "an ask is for a host, a rack or %q, but not for %.80q", anywhere, c.name)
	case c.count == 0:
	case !size.Fits(a.maximum()):
		return c, ipc.Errorf(yarn.InvalidResourceRequest, "a container of %s is asked for, but this application's can have at most %s",
			units.Describe(asked), units.Describe(a.maximum().Proto()))
	case label != "" && label != a.spec.GetNodeLabel():
		return c, ipc.Errorf(invalidLabel,
			"Heddle does not support a node label for some containers alone: give the label %.80q to the whole application", label)
	case execution.GetExecutionType() == yarnpb.ExecutionType_OPPORTUNISTIC && execution.GetEnforceExecutionType():
		return c, ipc.Errorf(yarn.Unsupported, "Heddle does not support opportunistic containers")
	}
	return c, nil
}

func isPlace(name string) bool {
	return name != "" && len(name) <= maxPlaceName && utf8.ValidString(name)
}

func isHost(name string) bool { return name != anywhere && !strings.HasPrefix(name, "/") }
