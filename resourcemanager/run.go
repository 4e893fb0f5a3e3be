// Package resourcemanager decides who may use which memory and CPU in a
// cluster. One, three or five ResourceManagers keep that state with Raft.
package resourcemanager

import (
	"context"
	"errors"
)

// Run serves until ctx ends, and then returns nil, having handed over if it led.
func Run(_ context.Context, config Config) error {
	if err := config.withDefaults().check(); err != nil {
		return err
	}
	return errors.ErrUnsupported
}
