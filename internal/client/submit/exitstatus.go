package submit

import (
	"errors"
	"fmt"
	"os"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/runmaster"
)

// withExitCode gives a failed run its command's status, unless that would read
// as bad usage or as an unknown outcome.
func withExitCode(err *EndedError) error {
	status, known := runmaster.FailedStatus(err.Application)
	if !known || status == cli.ExitUsage || status == cli.ExitUnknown {
		return err
	}
	return cli.WithCode(status, err)
}

// writeStatus stores the status of a run's command, if the run ended with one.
func writeStatus(file *os.File, outcome error) error {
	status, known := 0, outcome == nil
	if ended, ok := errors.AsType[*EndedError](outcome); ok {
		status, known = runmaster.FailedStatus(ended.Application)
	}
	if !known {
		return nil
	}
	_, err := fmt.Fprintln(file, status)
	return err
}
