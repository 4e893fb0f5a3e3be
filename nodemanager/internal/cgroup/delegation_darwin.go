package cgroup

import (
	"errors"
	"os"
	"syscall"
)

var errNoGroups = errors.New("macOS has no cgroups")

// Find finds nothing.
func Find() (Group, error) { return "", errNoGroups }

// Claim fails.
func Claim(Group, string) (Group, error) { return "", errNoGroups }

// Enter fails.
func (Group) Enter(*syscall.SysProcAttr) (*os.File, error) { return nil, errNoGroups }

// Deny fails.
func (Group) Deny([]Device) error { return errNoGroups }
