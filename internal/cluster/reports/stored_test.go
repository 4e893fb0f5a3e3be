package reports

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum/damagetest"
)

func TestADamagedReportIsRefused(t *testing.T) {
	want := &heddlev1.Report{
		Format: Format, MasterAttempt: 2, Nodes: []string{"node-1"}, Attempts: []*heddlev1.TaskAttempt{{Task: 3, ContainerId: 9}},
	}
	stored, err := Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Unmarshal("report-2", stored); err != nil || !proto.Equal(got, want) {
		t.Errorf("the whole report reads as %v, %v", got, err)
	}
	byOld := new(heddlev1.Report)
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(stored, byOld); err != nil || !proto.Equal(byOld, want) {
		t.Errorf("a reader from before checksums gets %v, %v", byOld, err)
	}
	for how, damaged := range damagetest.Copies(stored) {
		if got, err := Unmarshal("report-2", damaged); err == nil || !strings.Contains(err.Error(), "report-2 is damaged: remove it") {
			t.Fatalf("%s: got %v, %v", how, got, err)
		}
	}
}
