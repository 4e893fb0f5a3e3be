package state

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// introduced has the format of each operation that came after the first, by its
// name in [statepb.Operation].
var introduced = map[protoreflect.Name]uint32{"allow_proxies": 2, "end_session": 2, "remove_node": 2, "archive": 2, "reserve": 2}

// A rule is a change to how an older kind of operation is applied. Its value is
// the format that brought it.
type rule uint32

const (
	// A submit key is refused for other work, and outlasts its application's other records.
	lastingSubmitKeys rule = 2
	// Each user has a limit of unsettled applications.
	limitsByUser rule = 2
	// An ApplicationMaster that passes the limit on scratch space is to blame for it.
	scratchIsMastersFault rule = 2
	// A repeat of a change to queues, a node, an application or credentials is ignored.
	changesHappenOnce rule = 2
	// Each start and end of a container is metered.
	usageAccounts rule = 2
	// An application stays in memory until it is in the history.
	keptHistory rule = 2
	// Containers outlive their attempt if the spec says so.
	keptContainers rule = 2
	// An ApplicationMaster that outlasts the spec's window clears the count of failures.
	failureWindows rule = 2
	// A node's fronts are taken from its hello.
	nodeFronts rule = 2
	// A settled application keeps its tags.
	lastingTags rule = 2
)

func (s *State) follows(r rule) bool { return s.format >= uint32(r) } //nolint:unparam // So far all rules are of one format.

// GPUFormat is the first in which GPUs are asked for and granted. Nodes may state
// theirs earlier, since every release stores a hello's capacity as it came.
const GPUFormat = 2

func usesGPUs(operation *statepb.Operation) bool {
	spec := operation.GetSubmit().GetSpec()
	return spec.GetMasterResources().GetGpus() != 0 || spec.GetLargestContainer().GetGpus() != 0 ||
		slices.ContainsFunc(operation.GetGrants().GetGrants(), func(g *statepb.Grant) bool { return g.GetResources().GetGpus() != 0 })
}

func usesFieldsOfFormat2(operation *statepb.Operation) bool {
	spec := operation.GetSubmit().GetSpec()
	return operation.GetUpdateNode().GetDrainTimeout() != nil || len(operation.GetUpdateApplication().GetSealedSecret()) > 0 ||
		operation.GetSubmit().GetApplication() != 0 || operation.GetDecide().GetDecision().GetKilled() ||
		len(spec.GetTags()) > 0 || spec.GetLargestUnknown() || spec.GetKeepContainers() || spec.GetMaster().GetFront() != "" ||
		spec.GetFailureWindow() != nil
}

// FormatOf is the first format that has an operation of this kind, with these fields.
func FormatOf(operation *statepb.Operation) uint32 {
	if usesFieldsOfFormat2(operation) {
		return 2
	}
	message := operation.ProtoReflect()
	kind := message.WhichOneof(message.Descriptor().Oneofs().Get(0)).Name()
	if usesGPUs(operation) {
		return max(introduced[kind], GPUFormat)
	}
	return max(introduced[kind], 1)
}

// Format is that of the newest command applied, and so of snapshots. It is zero
// before the first. Every member must be able to read it.
func (s *State) Format() uint32 { return s.format }
