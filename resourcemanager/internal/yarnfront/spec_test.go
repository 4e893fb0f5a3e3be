package yarnfront

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/resourcemanager/internal/renewal"
)

func submissionOf(t testing.TB, text string) *yarnpb.ApplicationSubmissionContext {
	submission := new(yarnpb.ApplicationSubmissionContext)
	if err := prototext.Unmarshal([]byte(text), submission); err != nil {
		t.Fatal(err)
	}
	return submission
}

const java = `am_container_spec {command: "java"} `

func TestWhatIsUnsupportedIsRefusedByName(t *testing.T) {
	const request = java + "am_container_resource_request "
	for text, want := range map[string]string{
		"":                                         "no command",
		java + "unmanaged_am: true":                "unmanaged",
		java + "reservation_id {}":                 "reservations",
		java + `node_label_expression: "a&&b"`:     "label expression",
		request + "{relax_locality: false}":        "strict locality",
		request + `{node_label_expression: "gpu"}`: "ApplicationMaster alone",
		request + "{execution_type_request {execution_type: OPPORTUNISTIC}}":              "opportunistic",
		java + `resource {resource_value_map {key: "yarn.io/fpga" value: 1}}`:             "yarn.io/fpga",
		"am_container_spec {container_retry_context {retry_policy: RETRY_ON_ALL_ERRORS}}": "retry policy",
		`am_container_spec {command: "java" tokens: "junk"}`:                              "not a token file",
	} {
		if _, _, err := specOf(submissionOf(t, text), "default"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func TestTheMasterHasRoomForAJVM(t *testing.T) {
	for text, want := range map[string]*heddlev1.Resources{
		"resource {memory: 100}": units.Resources(512*units.MiB, units.CPU),
		"am_container_resource_request {capability {memory: 1536 virtual_cores: 2}}": units.Resources(1536*units.MiB, 2*units.CPU),
	} {
		if spec, _, err := specOf(submissionOf(t, java+text), "default"); err != nil || !proto.Equal(spec.GetMasterResources(), want) {
			t.Errorf("%s gave %v, %v", text, spec.GetMasterResources(), err)
		}
	}
}

func TestTheValidityIntervalIsTheFailureWindow(t *testing.T) {
	for text, want := range map[string]time.Duration{"": 0, "attempt_failures_validity_interval: 10000": 10 * time.Second} {
		if spec, _, err := specOf(submissionOf(t, java+text), "default"); err != nil || spec.GetFailureWindow().AsDuration() != want {
			t.Errorf("%q gave %v, %v", text, spec.GetFailureWindow(), err)
		}
	}
}

func TestTheUsersTokensStayOutOfContainers(t *testing.T) {
	hdfs := func(renewer, service string) token.Token {
		identifier := append(append([]byte("\x00\x03ada"), byte(len(renewer))), renewer+"\x00\x01\x02"...)
		return token.Token{Identifier: identifier, Password: []byte("hdfs"), Kind: hdfsTokenKind, Service: service}
	}
	kept := token.Credentials{
		Tokens: map[string]token.Token{
			"a": hdfs("heddle", "ha-hdfs:main"), "b": hdfs("heddle", "10.0.0.1:8020"), "c": hdfs("", "ha-hdfs:other"),
		},
		Secrets: map[string][]byte{"shuffle": []byte("key")},
	}
	given, _ := token.UnmarshalCredentials(kept.Marshal())
	given.Tokens["rm"], given.Tokens["history"] = token.Token{Kind: yarn.ClientTokenKind}, token.Token{Kind: yarn.HistoryTokenKind}
	submission := submissionOf(t, java+"cancel_tokens_when_complete: false")
	submission.AmContainerSpec.Tokens = given.Marshal()

	spec, content, err := specOf(submission, "default")
	if err != nil {
		t.Fatal(err)
	}
	variables := spec.GetMaster().GetEnvironment()
	handed, err := yarn.UnpackSubmission(content, variables[yarn.SecretsVariable])
	if got := handed.GetAmContainerSpec().GetTokens(); err != nil || !bytes.Equal(got, kept.Marshal()) {
		t.Errorf("the master gets %q, %v", got, err)
	}
	renewed, _ := token.Decode(variables[multistore.RenewVariable])
	if diff := cmp.Diff([]token.Token{kept.Tokens["a"]}, renewed); diff != "" || variables[renewal.KeepVariable] == "" {
		t.Errorf("the leader is told %v: %s", variables, diff)
	}
}

func TestQueuesAnswerToYARNsNames(t *testing.T) {
	var queues queueList
	for _, spec := range []*heddlev1.QueueSpec{
		{Name: "default"}, {Name: "research", Guarantee: 0.5, Ceiling: 0.8}, {Name: "research.vision", Guarantee: 0.25, Ceiling: 0.4},
		{Name: "research.night"}, {Name: "etl"}, {Name: "etl.night"},
	} {
		queues = append(queues, &heddlev1.Queue{Spec: spec})
	}
	for name, want := range map[string]string{
		"": "default", "root.default": "default", "vision": "research.vision", "root.research.vision": "research.vision", "night": "night",
	} {
		if got := queues.find(name); got != want {
			t.Errorf("%q is taken for %q, want %q", name, got, want)
		}
	}
	vision := describeQueues(new(heddlev1.Cluster), queues)[""].GetChildQueues()[1].GetChildQueues()[0]
	if vision.GetQueuePath() != "root.research.vision" || vision.GetCapacity() != 0.5 || vision.GetMaximumCapacity() != 0.5 {
		t.Errorf("got %v", vision)
	}
}

func TestAListingWithTooManyConditionsIsRefused(t *testing.T) {
	request := &yarnpb.GetApplicationsRequest{Users: make([]string, maxConditions+1)}
	if _, err := new(front).applications(t.Context(), nil, request); err == nil || !strings.Contains(err.Error(), "at most 1000") {
		t.Errorf("got %v", err)
	}
}

func FuzzSubmission(f *testing.F) {
	seed, _ := proto.Marshal(submissionOf(f, `am_container_spec {command: "java" tokens: "HDTS\0\0\0"} resource {memory: 1024}`))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		submission := new(yarnpb.ApplicationSubmissionContext)
		if proto.Unmarshal(data, submission) != nil {
			return
		}
		if spec, content, err := specOf(submission, "default"); err == nil {
			if _, err := yarn.UnpackSubmission(content, spec.GetMaster().GetEnvironment()[yarn.SecretsVariable]); err != nil {
				t.Errorf("the master cannot read what was accepted: %v", err)
			}
		}
	})
}
