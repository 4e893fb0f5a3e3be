//go:build simulation

// Package simulation lends the ApplicationMaster's logic to Heddle's own
// simulation. It exists only under the build tag, and promises nothing.
package simulation

import (
	"github.com/heddle/heddle/mrappmaster/internal/job"
	"github.com/heddle/heddle/mrappmaster/internal/journal"
	"github.com/heddle/heddle/mrappmaster/internal/lifecycle"
)

//nolint:revive // They are documented where they are defined.
type (
	Job       = job.Job
	JobConfig = job.Config
	Outcome   = job.Outcome
	Journal   = journal.Journal
	Lifecycle = lifecycle.Master
	Output    = lifecycle.Output
	Step      = lifecycle.Step
)

// Listed is the step just before the decision.
const Listed = lifecycle.Listed

// The constructors.
var (
	NewJob     = job.New
	NewJournal = journal.New
)
