package logs

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestKeptLogsComeInOrderOfContainerUpToAnyDamage(t *testing.T) {
	long := strings.Repeat("c", 70_000)
	var file bytes.Buffer
	for _, message := range []proto.Message{
		&heddlev1.Report{Attempts: []*heddlev1.TaskAttempt{{ContainerId: 2}}},
		&heddlev1.LogChunk{ContainerId: 3, Data: []byte(long)},
		&heddlev1.LogChunk{ContainerId: 3, Data: []byte("d")},
		&heddlev1.LogChunk{ContainerId: 1, Data: []byte("a")},
		&heddlev1.LogChunk{ContainerId: 2, Data: []byte("b")},
	} {
		if _, err := protodelim.MarshalTo(&file, message); err != nil {
			t.Fatal(err)
		}
	}
	history := History{t.TempDir()}
	for cut, want := range map[int]string{0: "ab" + long + "d", 1: "a" + long + "d"} {
		if err := os.WriteFile(history.path("run"), file.Bytes()[:file.Len()-cut], 0o600); err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		err := history.read(Query{}, func(chunk *heddlev1.LogChunk) bool {
			got.Write(chunk.GetData())
			return true
		})
		if got.String() != want || (err != nil) != (cut > 0) {
			t.Errorf("with %d bytes cut off it gave %d bytes that start %.5q, and %v", cut, got.Len(), got.String(), err)
		}
	}
}
