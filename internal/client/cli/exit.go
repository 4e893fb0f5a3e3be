// Package cli holds the conventions that all of Heddle's commands keep: what
// their exit codes mean, how they print, and where they find the cluster.
package cli

import (
	"errors"
	"fmt"
	"io"
)

// Exit codes.
const (
	ExitSuccess = 0
	// ExitFailure is for a failed, killed or refused job, and any other error.
	ExitFailure = 1
	ExitUsage   = 2
	// ExitUnknown means that the job may have any outcome, and may still run.
	ExitUnknown = 3
)

type codedError struct {
	code int
	err  error
}

func (e *codedError) Error() string { return e.err.Error() }
func (e *codedError) Unwrap() error { return e.err }

// errReported stands for a failure that the user has been told of.
var errReported = errors.New("the command failed")

// WithCode makes err end the command with an exit code of the caller's choice.
func WithCode(code int, err error) error { return &codedError{code, err} }

// Usagef describes a mistake in a command line.
func Usagef(format string, args ...any) error {
	return WithCode(ExitUsage, fmt.Errorf(format, args...))
}

// Silent ends a command that has printed its own error with an exit code.
func Silent(code int) error { return WithCode(code, errReported) }

// ExitCode is the status with which a command that returned err ends.
func ExitCode(err error) int {
	if err == nil {
		return ExitSuccess
	}
	if coded, ok := errors.AsType[*codedError](err); ok {
		return coded.code
	}
	return ExitFailure
}

// Report prints err, if any, after program's name, and returns its exit code.
func Report(w io.Writer, program string, err error) int {
	if err != nil && !errors.Is(err, errReported) {
		fmt.Fprintf(w, "%s: %s\n", Line(program), Text(err.Error()))
	}
	return ExitCode(err)
}
