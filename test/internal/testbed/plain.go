package testbed

import (
	"crypto/rand"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// Plain is the submission of an application that is only a command. It never
// calls the ResourceManager, so the application fails when the command ends.
func Plain(name string, memory units.Bytes, command ...string) *heddlev1.SubmitRequest {
	return &heddlev1.SubmitRequest{
		RequestId: rand.Text(), RequestExpires: timestamppb.New(time.Now().Add(30 * time.Minute)),
		Spec: &heddlev1.ApplicationSpec{
			Name: name, Framework: "plain", MaxAttempts: 1, Master: &heddlev1.Launch{Command: command},
			MasterResources: &heddlev1.Resources{MemoryBytes: int64(memory)}, LargestContainer: new(heddlev1.Resources),
		},
	}
}
