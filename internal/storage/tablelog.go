package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// tableLogs has the folders in which table formats record which files count.
var tableLogs = []struct{ folder, format, suffix string }{
	{"_delta_log", "a Delta Lake", ""},
	{".hoodie", "a Hudi", ""},
	{"metadata", "an Iceberg", ".metadata.json"},
}

// MayBeTableLog reports whether the entry's parent is worth a [CheckNoTableLog].
func MayBeTableLog(entry Info) bool {
	for _, log := range tableLogs {
		if entry.Path.Base() == log.folder {
			return true
		}
	}
	return false
}

// CheckNoTableLog refuses a Delta Lake, Hudi or Iceberg table, and the folders of its data.
// A folder that cannot be listed is taken to be no log, since the user may have no right to dir's parents.
func CheckNoTableLog(ctx context.Context, store Store, dir Path) error {
	for !dir.IsRoot() && strings.IndexByte(dir.Base(), '=') > 0 {
		dir = dir.Dir()
	}
	for _, log := range tableLogs {
		table := dir
		if log.folder == "metadata" && dir.Base() == "data" {
			table = dir.Dir()
		}
		entries, _ := store.List(ctx, table.Join(log.folder))
		if slices.ContainsFunc(entries, func(entry Info) bool { return strings.HasSuffix(entry.Path.Base(), log.suffix) }) {
			return fmt.Errorf("%s is %s table, and only its %s says which files count: use a plain copy of the table",
				table, log.format, log.folder)
		}
	}
	return nil
}
