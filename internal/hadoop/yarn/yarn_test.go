package yarn

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

func TestIdsAreSpelledAsInJava(t *testing.T) {
	const application = "application_1767225600000_0089"
	for number, want := range map[uint64]string{
		7:         "container_1767225600000_0089_02_000007",
		3<<40 + 7: "container_e03_1767225600000_0089_02_000007",
	} {
		id := ContainerProto(application, 2, number)
		gotApplication, attempt, gotNumber := ContainerOf(id)
		if ContainerName(id) != want || gotApplication != application || attempt != 2 || gotNumber != number {
			t.Errorf("%v is spelled %s, want %s", id, ContainerName(id), want)
		}
	}
	for _, bad := range []string{"", "job_1_0001", "application_1_0001x", "application_1_4294967297"} {
		if id := ApplicationProto(bad); id != nil {
			t.Errorf("%q gave %v", bad, id)
		}
	}
}

func TestResourcesAreConvertedExactlyOrRefused(t *testing.T) {
	size := &heddlev1.Resources{MemoryBytes: 3 << 30, MilliCpus: 2000, Gpus: 1}
	if got, err := ResourcesOf(ResourceProto(size)); err != nil || !proto.Equal(got, size) {
		t.Errorf("%v comes back as %v, %v", size, got, err)
	}
	for want, resource := range map[string]*yarnpb.Resource{
		"yarn.io/fpga": {ResourceValueMap: []*yarnpb.ResourceInformation{{Key: new("yarn.io/fpga"), Value: new(int64(1))}}},
		"-1 cores":     {VirtualCores: new(int32(-1))},
		"807 MiB":      {Memory: new(int64(math.MaxInt64))},
	} {
		if got, err := ResourcesOf(resource); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gave %v, %v", resource, got, err)
		}
	}
}

func TestASubmissionsFileHoldsNoSecret(t *testing.T) {
	submission := &yarnpb.ApplicationSubmissionContext{Queue: new("etl"), AmContainerSpec: &yarnpb.ContainerLaunchContext{
		Command: []string{"java"}, Tokens: []byte("secret"),
		ServiceData: []*yarnpb.StringBytesMap{{Key: new("shuffle"), Value: []byte("secret")}},
		Environment: []*yarnpb.StringStringMap{{Key: new("KEY"), Value: new("secret")}},
	}}
	file, secrets, err := PackSubmission(submission)
	if err != nil || bytes.Contains(file, []byte("secret")) {
		t.Fatalf("got %q, %v", file, err)
	}
	if got, err := UnpackSubmission(file, secrets); err != nil || !proto.Equal(got, submission) {
		t.Errorf("it comes back as %v, %v", got, err)
	}
}
