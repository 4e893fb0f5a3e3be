package submit

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// otherFields is room for a submission's name, queue, keys and sizes.
const otherFields = 2 << 10

// A specSize is how many bytes a submission has so far. Counting them spares the
// upload of files that the cluster would then refuse.
type specSize int

// add counts the entry of one shipped file.
func (s *specSize) add(name string) error {
	if *s > heddlev1.MaxSpecSize {
		return fmt.Errorf("the command and its environment take %s, and a submission may take %s: ship large values as files",
			units.Bytes(*s), units.Bytes(heddlev1.MaxSpecSize))
	}
	entry := &heddlev1.File{Name: name, Digest: strings.Repeat("0", 2*sha256.Size), Size: int64(units.MiB), Executable: true}
	*s += specSize(proto.Size(&heddlev1.Launch{Files: []*heddlev1.File{entry}}))
	if *s+otherFields > heddlev1.MaxSpecSize {
		return fmt.Errorf("too many files to ship one by one: a submission of at most %s can name about 1,400. "+
			"Put them in a folder and ship that, which counts as one", units.Bytes(heddlev1.MaxSpecSize))
	}
	return nil
}
