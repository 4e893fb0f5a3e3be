package resourcemanager

import "time"

// SnapshotOften brings snapshots within reach of a short test.
func SnapshotOften(config *Config) { config.snapshotAfter = 8 }

// SweepOften shortens the wait for a sweep of the store.
func SweepOften(config *Config) { config.sweepEvery = 50 * time.Millisecond }
