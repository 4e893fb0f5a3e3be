package streaming

import (
	"fmt"
	"strings"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

// JobID is Hadoop's name for the job of an application.
func JobID(application string) string { return "job" + strings.TrimPrefix(application, "application") }

// TaskIDs returns Hadoop's names for a task and for an attempt at it.
func TaskIDs(application string, isMap bool, id *mrpb.AttemptID) (task, attempt string) {
	// Hadoop keeps the attempts of successive ApplicationMasters apart like this.
	const attemptsPerMaster = 1000
	kind := 'r'
	if isMap {
		kind = 'm'
	}
	stem := fmt.Sprintf("%s_%c_%06d", strings.TrimPrefix(application, "application"), kind, id.GetTask())
	return "task" + stem, fmt.Sprintf("attempt%s_%d", stem, (max(1, id.GetMasterAttempt())-1)*attemptsPerMaster+id.GetNumber())
}
