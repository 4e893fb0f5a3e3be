package reports

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum"
)

// header is the protobuf field 2047, of 15 bytes, which a reader from before
// checksums takes for a field that it does not know.
var header = checksum.Header{Before: "\xfa\x7f\x0fcrc32c "}

// uncheckedStart is the field that a report of 0.1.0 begins with: format 1.
const uncheckedStart = "\x08\x01"

// Marshal gives a report's stored form.
func Marshal(report *heddlev1.Report) ([]byte, error) {
	data, err := proto.Marshal(report)
	return header.Add(data), err
}

// Unmarshal reads the stored form, from a file that errors call path.
func Unmarshal(path string, stored []byte) (*heddlev1.Report, error) {
	report := new(heddlev1.Report)
	data, err := header.VerifyUnless(uncheckedStart, stored)
	if err != nil || proto.Unmarshal(data, report) != nil {
		return nil, fmt.Errorf("%s %w: remove it; the application's outcome and output do not depend on it", path, checksum.ErrDamaged)
	}
	if report.GetFormat() == 0 || report.GetFormat() > Format {
		return nil, fmt.Errorf("%s has format %d, and this build reads 1 to %d", path, report.GetFormat(), Format)
	}
	return report, nil
}
