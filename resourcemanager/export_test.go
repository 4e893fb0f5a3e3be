package resourcemanager

// SnapshotOften brings snapshots within reach of a short test.
func SnapshotOften(config *Config) { config.snapshotAfter = 8 }
