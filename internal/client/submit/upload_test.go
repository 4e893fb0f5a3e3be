package submit

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestFilesAreRefusedJustBeforeTheClusterWould(t *testing.T) {
	var size specSize
	launch := new(heddlev1.Launch)
	for i := 0; size.add(fmt.Sprintf("file-%04d.txt", i)) == nil; i++ {
		file := &heddlev1.File{Name: "file-0000.txt", Digest: strings.Repeat("f", 64), Size: 100_000, Executable: true}
		launch.Files = append(launch.Files, file)
	}
	if room := heddlev1.MaxSpecSize - proto.Size(launch); room < otherFields || room > 2*otherFields || len(launch.Files)/100 != 14 {
		t.Errorf("%d files are taken, which leave %d bytes", len(launch.Files), room)
	}
	size = heddlev1.MaxSpecSize + 1
	if err := size.add("one"); err == nil || !strings.Contains(err.Error(), "its environment") {
		t.Errorf("a large environment gives %v", err)
	}
}
