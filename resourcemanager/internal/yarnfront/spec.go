package yarnfront

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/resourcemanager/internal/renewal"
)

// maxName is the leader's limit. Hive names a job after its query, which is no reason to refuse it.
const maxName = 1 << 10

const hdfsTokenKind = "HDFS_DELEGATION_TOKEN"

// leastMaster holds a JVM and Heddle's master beside it. YARN rounds every size up, and so frameworks ask for less.
var leastMaster = resource.Of(units.Resources(512*units.MiB, units.CPU))

// specOf translates a submission, which it changes. The spec lacks the file whose content is returned with it.
func specOf(submission *yarnpb.ApplicationSubmissionContext, queue string) (_ *heddlev1.ApplicationSpec, content []byte, _ error) {
	label, err := yarn.Label(submission.GetNodeLabelExpression())
	if err != nil {
		return nil, nil, err
	}
	if feature := unsupported(submission, label); feature != "" {
		return nil, nil, ipc.Errorf(yarn.Unsupported, "Heddle does not support %s", feature)
	}
	if len(submission.GetAmContainerSpec().GetCommand()) == 0 {
		return nil, nil, ipc.Errorf(yarn.Exception, "the submission has no command for its ApplicationMaster")
	}
	size, err := masterSize(submission)
	if err != nil {
		return nil, nil, err
	}
	submission.Resource, submission.Queue = yarn.ResourceProto(size), &queue
	variables, err := sortTokens(submission)
	if err != nil {
		return nil, nil, err
	}
	if content, variables[yarn.SecretsVariable], err = yarn.PackSubmission(submission); err != nil {
		return nil, nil, err
	}
	spec := &heddlev1.ApplicationSpec{
		Name: clip.Text(submission.GetApplicationName(), maxName), Framework: submission.GetApplicationType(), Queue: queue,
		Priority: submission.GetPriority().GetPriority(), MaxAttempts: uint32(max(submission.GetMaxAppAttempts(), 0)),
		Master:          &heddlev1.Launch{Front: yarn.Front, Command: []string{"yarn-master"}, Environment: variables},
		MasterResources: size, LargestUnknown: true, NodeLabel: label, KeepContainers: submission.GetKeepContainersAcrossApplicationAttempts(),
		Tags: slices.DeleteFunc(slices.Clone(submission.GetApplicationTags()), func(tag string) bool { return tag == "" }),
	}
	for _, timeout := range submission.GetApplicationTimeouts() { // The lifetime is the only kind.
		if seconds := timeout.GetTimeout(); seconds > 0 {
			spec.Timeout = &durationpb.Duration{Seconds: seconds}
		}
	}
	if millis := submission.GetAttemptFailuresValidityInterval(); millis > 0 {
		spec.FailureWindow = durationpb.New(time.Duration(min(millis, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond)
	}
	return spec, content, nil
}

// unsupported names a feature that a submission uses and Heddle lacks, if there is one.
func unsupported(submission *yarnpb.ApplicationSubmissionContext, label string) string {
	switch launch := submission.GetAmContainerSpec(); {
	case submission.GetUnmanagedAm():
		return "unmanaged ApplicationMasters"
	case submission.GetReservationId() != nil:
		return "reservations"
	case launch.GetContainerRetryContext().GetRetryPolicy() != yarnpb.ContainerRetryPolicy_NEVER_RETRY:
		return "a retry policy for a container"
	case len(launch.GetTokensConf()) > 0:
		return "settings for the renewal of tokens (mapreduce.job.send-token-conf)"
	}
	for _, request := range submission.GetAmContainerResourceRequest() {
		switch own := strings.TrimSpace(request.GetNodeLabelExpression()); {
		case request.GetExecutionTypeRequest().GetExecutionType() != yarnpb.ExecutionType_GUARANTEED:
			return "opportunistic containers"
		case !request.GetRelaxLocality():
			return "strict locality for an ApplicationMaster"
		case own != "" && own != label:
			return "a node label expression for the ApplicationMaster alone"
		}
	}
	return ""
}

func masterSize(submission *yarnpb.ApplicationSubmissionContext) (*heddlev1.Resources, error) {
	var requested *yarnpb.Resource
	for _, request := range submission.GetAmContainerResourceRequest() {
		requested = cmp.Or(requested, request.GetCapability())
	}
	size, err := yarn.ResourcesOf(cmp.Or(requested, submission.GetResource()))
	return resource.Of(size).Max(leastMaster).Proto(), err
}

// sortTokens takes the user's own tokens out of a launch, where MapReduce and Spark put them.
// It returns the variables that have the leader renew those for HDFS.
func sortTokens(submission *yarnpb.ApplicationSubmissionContext) (map[string]string, error) {
	launch := submission.GetAmContainerSpec()
	credentials, err := token.UnmarshalCredentials(launch.GetTokens())
	if err != nil {
		return nil, fmt.Errorf("the ApplicationMaster's tokens: %w", err)
	}
	maps.DeleteFunc(credentials.Tokens, func(_ string, t token.Token) bool {
		return t.Kind == yarn.ClientTokenKind || t.Kind == yarn.HistoryTokenKind
	})
	launch.Tokens = credentials.Marshal()

	// A token comes under each name of its name service, and one without a renewer is not to be renewed.
	seen := map[string]bool{}
	renewable := slices.DeleteFunc(credentials.List(), func(t token.Token) bool {
		delegation, _ := t.Delegation()
		skip := t.Kind != hdfsTokenKind || delegation.Renewer == "" || seen[string(t.Identifier)]
		seen[string(t.Identifier)] = true
		return skip
	})
	variables := map[string]string{}
	if len(renewable) > 0 {
		variables[multistore.RenewVariable] = token.Encode(renewable)
		if !submission.GetCancelTokensWhenComplete() {
			variables[renewal.KeepVariable] = "true"
		}
	}
	return variables, nil
}
