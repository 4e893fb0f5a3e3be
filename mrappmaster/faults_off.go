//go:build !faults

package mrappmaster

import (
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/mrappmaster/internal/lifecycle"
)

func injectFault(*mrpb.Job, uint32, lifecycle.Step) {}
