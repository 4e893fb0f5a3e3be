// Package nodemanager runs containers on one machine for a Heddle cluster.
package nodemanager

import (
	"context"
	"errors"
)

// Init must be the first call in main, or TestMain, of a program that calls [Run].
func Init() {}

// Run serves until ctx ends, and then returns nil.
func Run(_ context.Context, config Config) error {
	if _, err := config.complete(); err != nil {
		return err
	}
	return errors.ErrUnsupported
}

// StopContainers ends the containers that a stopped NodeManager left running.
func StopContainers(Config) error { return errors.ErrUnsupported }
