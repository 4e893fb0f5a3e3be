package leader

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"math"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/resource"
)

// Limits in bytes.
const (
	maxSpec        = heddlev1.MaxSpecSize
	maxSummary     = 64 << 10
	maxDiagnostics = 8 << 10
	maxHello       = 8 << 10
	maxExit        = 4 << 10
	maxClaim       = 4 << 10
	maxProblem     = 4 << 10
	maxRecordName  = 1 << 10
	maxLabel       = 1 << 10
	maxRequestID   = 128
	maxDigest      = 64
	maxTag         = 100
	maxHost        = 255
)

const (
	maxRequests     = heddlev1.MaxRequests
	maxRequestSizes = heddlev1.MaxRequestSizes
	maxExcluded     = 20_000
	maxTags         = 10
	maxFronts       = 4
	maxGang         = 2000
)

// The bounds on a size keep the sum over any cluster from overflowing, and the
// count of containers on a node within reason.
const (
	leastMemory = units.MiB
	mostMemory  = 256 * units.TiB
	mostCPUs    = 1_000_000 * units.CPU
)

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// CheckSubmission refuses a request that no cluster could accept.
func CheckSubmission(request *heddlev1.SubmitRequest) error {
	spec := request.GetSpec()
	reserved := request.GetApplicationId() != ""
	switch size, timeout := proto.Size(spec), spec.GetTimeout(); {
	case reserved && spec.GetSubmitKey() != "":
		return invalid("a submission under a reserved id may not have a submit key")
	case !reserved && request.GetRequestId() == "" || len(request.GetRequestId()) > maxRequestID:
		return invalid("a submission needs a request id of 1 to %d bytes", maxRequestID)
	case !reserved && !request.GetRequestExpires().IsValid():
		return invalid("a submission needs a time at which its request expires")
	case size > maxSpec:
		return invalid("the submission takes %s, but the limit is %s; upload large things as files", units.Bytes(size), units.Bytes(maxSpec))
	case max(len(spec.GetName()), len(spec.GetFramework()), len(spec.GetSubmitKey()), len(spec.GetQueue())) > maxLabel:
		return invalid("the name, framework, queue and submit key may each have at most %d bytes", maxLabel)
	case len(spec.GetSubmitDigest()) > maxDigest:
		return invalid("the submit digest may have at most %d bytes", maxDigest)
	case spec.GetGangSize() > maxGang:
		return invalid("the gang has %d containers, but the limit is %d", spec.GetGangSize(), maxGang)
	case spec.GetNodeLabel() != "" && checkNodeLabel(spec.GetNodeLabel()) != nil:
		return checkNodeLabel(spec.GetNodeLabel())
	case spec.GetMaster().GetFront() != "" && checkFront(spec.GetMaster().GetFront()) != nil:
		return checkFront(spec.GetMaster().GetFront())
	case spec.GetLargestUnknown() && (!resource.Of(spec.GetLargestContainer()).IsZero() || spec.GetGangSize() > 0):
		return invalid("a submission whose largest container is unknown may state neither that nor a gang's size")
	case len(spec.GetTags()) > maxTags || slices.ContainsFunc(spec.GetTags(), isBadTag):
		return invalid("an application may have at most %d tags, of 1 to %d bytes each", maxTags, maxTag)
	case timeout != nil && (!timeout.IsValid() || timeout.AsDuration() < 0):
		return invalid("the timeout is %v, but must not be negative", timeout.AsDuration())
	case len(spec.GetMaster().GetCommand()) == 0:
		return invalid("the submission names no command for its ApplicationMaster")
	}
	if !resource.Of(spec.GetLargestContainer()).IsZero() {
		if err := checkSize("the largest container", spec.GetLargestContainer()); err != nil {
			return err
		}
	}
	return cmp.Or(checkSize("the ApplicationMaster", spec.GetMasterResources()), checkFiles(spec.GetMaster().GetFiles()))
}

func isBadTag(tag string) bool { return tag == "" || len(tag) > maxTag }

func checkSize(what string, size *heddlev1.Resources) error {
	switch memory, cpus := units.Bytes(size.GetMemoryBytes()), units.CPUs(size.GetMilliCpus()); {
	case memory < leastMemory || memory > mostMemory:
		return invalid("the memory of %s is %s, but must be from %s to %s", what, memory, leastMemory, mostMemory)
	case cpus < 0 || cpus > mostCPUs:
		return invalid("the CPUs of %s are %s, but must be from 0 to %s", what, cpus, mostCPUs)
	case size.GetGpus() < 0 || size.GetGpus() > int64(units.MaxGPUs):
		return invalid("the GPUs of %s are %d, but must be from 0 to %s", what, size.GetGpus(), units.MaxGPUs)
	default:
		return nil
	}
}

func checkFiles(files []*heddlev1.File) error {
	names := map[string]bool{}
	for _, file := range files {
		name := path.Clean(file.GetName())
		if !filepath.IsLocal(name) || name == "." {
			return invalid("the file name %q does not lie within the working directory", file.GetName())
		}
		if names[name] {
			return invalid("two files are named %q", name)
		}
		names[name] = true
		if err := CheckDigest(file.GetDigest()); err != nil {
			return err
		}
	}
	return nil
}

// CheckDigest refuses what cannot name a file in the cluster store.
func CheckDigest(digest string) error {
	if sum, err := hex.DecodeString(digest); err != nil || len(sum) != sha256.Size || digest != strings.ToLower(digest) {
		return invalid("%.80q is not a SHA-256 digest in lower-case hex", digest)
	}
	return nil
}

// checkProtocol looks only for a hello. The stream's header has been checked
// for a protocol in common.
func checkProtocol(version uint32) error {
	if version == 0 {
		return invalid("a stream must open with a hello that states its protocol version")
	}
	return nil
}

func checkNodeHello(name string, hello *heddlev1.NodeHello) error {
	if err := checkProtocol(hello.GetProtocolVersion()); err != nil {
		return err
	}
	switch _, _, err := net.SplitHostPort(hello.GetAddress()); {
	case proto.Size(hello)-proto.Size(hello.GetHealth()) > maxHello:
		return invalid("the hello of node %s is over %s", name, units.Bytes(maxHello))
	case err != nil:
		return invalid("the address of node %s is %q, but must be a host and port", name, hello.GetAddress())
	case hello.GetStateId() == "":
		return invalid("the hello of node %s has no state id", name)
	case len(hello.GetFronts()) > maxFronts:
		return invalid("node %s has %d fronts, but the limit is %d", name, len(hello.GetFronts()), maxFronts)
	}
	for _, front := range slices.Sorted(maps.Keys(hello.GetFronts())) {
		if err := checkFront(front); err != nil {
			return err
		}
	}
	return checkSize("node "+name, hello.GetCapacity())
}

func checkFront(name string) error {
	if !nodeLabel().MatchString(name) {
		return invalid("%.80q cannot name a front: use up to 64 letters, digits, dots, dashes and underscores", name)
	}
	return nil
}

func checkDemand(demand *heddlev1.Demand) error {
	if count := len(demand.GetRequests()); count > maxRequests {
		return invalid("the demand has %d requests, but the limit is %d", count, maxRequests)
	}
	if count := len(demand.GetExcludedNodes()); count > maxExcluded { // They are gone through for each headroom.
		return invalid("the demand excludes %d nodes, but the limit is %d", count, maxExcluded)
	}
	type size struct {
		each   resource.Amount
		gang   uint32
		strict bool
	}
	ids, sizes := map[uint32]bool{}, map[size]bool{}
	for _, request := range demand.GetRequests() {
		if request.GetId() == 0 || ids[request.GetId()] {
			return invalid("the request id %d is zero or used twice", request.GetId())
		}
		if err := checkSize("a requested container", request.GetResources()); err != nil {
			return err
		}
		asked := size{each: resource.Of(request.GetResources()), strict: request.GetStrict()}
		if request.GetGang() {
			asked.gang = request.GetCount()
		}
		places := len(request.GetPreferredNodes()) + len(request.GetPreferredRacks())
		if asked.gang > maxGang || request.GetGang() && places > 0 {
			return invalid("a gang may have at most %d containers, and no preferred nodes or racks", maxGang)
		}
		if request.GetStrict() && places == 0 {
			return invalid("request %d is strict, but has no preferred nodes or racks", request.GetId())
		}
		ids[request.GetId()], sizes[asked] = true, true
	}
	if len(sizes) > maxRequestSizes {
		return invalid("the demand has containers of %d sizes, but the limit is %d", len(sizes), maxRequestSizes)
	}
	return nil
}

func checkDecision(decision *heddlev1.Decision) error {
	switch verdict := decision.GetVerdict(); {
	case verdict != heddlev1.Verdict_VERDICT_COMMIT && verdict != heddlev1.Verdict_VERDICT_ABORT:
		return invalid("a decision must be to commit or to abort")
	case verdict == heddlev1.Verdict_VERDICT_COMMIT && decision.GetKilled():
		return invalid("only a decision to abort can leave an application killed")
	case len(decision.GetRecord()) > maxRecordName:
		return invalid("a decision's record may have at most %d bytes", maxRecordName)
	default:
		return nil
	}
}

func trimExit(exit *heddlev1.Exit) *heddlev1.Exit {
	if len(exit.GetDiagnostics()) > maxExit {
		exit = proto.CloneOf(exit)
		exit.Diagnostics = clip.Text(exit.Diagnostics, maxExit)
	}
	return exit
}

// trimSummary cuts a summary to size and says so, since refusing it would cost
// an application its result.
func trimSummary(summary *heddlev1.Summary) *heddlev1.Summary {
	summary = trimEndpoint(capProgress(summary))
	if proto.Size(summary) <= maxSummary {
		return summary
	}
	trimmed := &heddlev1.Summary{
		Progress: summary.GetProgress(), Waiting: clip.Text(summary.GetWaiting(), maxLabel), Endpoint: summary.GetEndpoint(),
	}
	room := maxSummary - 2*maxLabel - proto.Size(trimmed.Endpoint)
	trimmed.Stages = takeWithin(&room, summary.GetStages(), func(s *heddlev1.StageSummary) int { return proto.Size(s) })
	trimmed.Diagnoses = takeWithin(&room, summary.GetDiagnoses(), func(d *heddlev1.Diagnosis) int { return proto.Size(d) })
	trimmed.Counters = takeWithin(&room, summary.GetCounters(), func(c *heddlev1.Counter) int { return proto.Size(c) })
	trimmed.Notices = takeWithin(&room, summary.GetNotices(), func(notice string) int { return len(notice) })
	trimmed.Notices = append(trimmed.Notices,
		"the application's summary was over "+units.Bytes(maxSummary).String()+", so part of it is left out")
	return trimmed
}

// trimEndpoint drops an address that cannot be one, and a URL that pages must not link to.
func trimEndpoint(summary *heddlev1.Summary) *heddlev1.Summary {
	given, kept := summary.GetEndpoint(), new(heddlev1.Endpoint)
	if len(given.GetHost()) <= maxHost && given.GetPort() <= math.MaxUint16 {
		kept.Host, kept.Port = given.GetHost(), given.GetPort()
	}
	if len(given.GetUrl()) <= maxLabel && isPageURL(given.GetUrl()) {
		kept.Url = given.GetUrl()
	}
	if given == nil || proto.Equal(given, kept) {
		return summary
	}
	summary = proto.CloneOf(summary)
	summary.Endpoint = kept
	return summary
}

// isPageURL reports whether text is an http or https URL with a host.
func isPageURL(text string) bool {
	page, err := url.Parse(text)
	return err == nil && (page.Scheme == "http" || page.Scheme == "https") && page.Host != ""
}

// capProgress keeps 100% for what is done, whichever program wrote the summary.
func capProgress(summary *heddlev1.Summary) *heddlev1.Summary {
	const almost = 0.99
	overstates := func(stage *heddlev1.StageSummary) bool {
		return stage.GetDone() < stage.GetTasks() && max(stage.GetProgress(), summary.GetProgress()) > almost
	}
	if !slices.ContainsFunc(summary.GetStages(), overstates) {
		return summary
	}
	capped := proto.CloneOf(summary)
	capped.Progress = min(capped.Progress, almost)
	for _, stage := range capped.Stages {
		if overstates(stage) {
			stage.Progress = min(stage.Progress, almost)
		}
	}
	return capped
}

func takeWithin[T any](room *int, items []T, size func(T) int) (taken []T) {
	const framing = 4
	for _, item := range items {
		if need := size(item) + framing; need <= *room {
			*room -= need
			taken = append(taken, item)
		}
	}
	return taken
}
