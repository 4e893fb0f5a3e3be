package job

import (
	"fmt"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

// badRecords are those that the tasks' winning attempts rejected.
type badRecords struct{ count, allowed int64 }

func (b badRecords) check() error {
	if b.count <= b.allowed {
		return nil
	}
	return fmt.Errorf("the tasks have found %d bad records so far, more than --max-bad-records %d; "+
		"run without that flag to see the first, or raise it to have them all listed in the output's %s", b.count, b.allowed, mrpb.RejectedDir)
}

func (n *notices) noteBadRecords(b badRecords) {
	if b.count > 0 {
		n.closing = append(n.closing,
			fmt.Sprintf("bad records were skipped, %d of the %d allowed; the output's %s lists them", b.count, b.allowed, mrpb.RejectedDir))
	}
}
