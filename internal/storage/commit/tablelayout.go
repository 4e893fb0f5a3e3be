package commit

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/storage"
)

var (
	formatSuffix = lazy.Regexp(`\.(parquet|avro|orc|csv|jsonl)(\.\w+)?$`)
	// hiveName says nothing of a file's format.
	hiveName = lazy.Regexp(`^\d{6}_\d`)
)

func isData(name string, size int64) bool {
	return size > 0 && tableFileName().MatchString(path.Base(name)) && !dispensable(name)
}

// checkLayout refuses files in other folders, or of another format, than the table's. No reader could take both.
func (c tableChange) checkLayout(ctx context.Context, store storage.Store, table storage.Path) error {
	for _, partition := range c.partitions {
		for dir := path.Dir(partition); dir != "."; dir = path.Dir(dir) {
			if c.replaces(dir) {
				return notReplaceable(table, fmt.Sprintf("the job wrote both the partition %q and %q within it", dir, partition))
			}
		}
	}
	written := c.keysByFolder()
	err := each(ctx, slices.Collect(maps.Keys(written)), func(ctx context.Context, parent string) error {
		entries, err := store.List(ctx, table.Join(parent))
		for _, entry := range entries {
			name, key := entry.Path.Base(), ""
			if entry.IsDir() {
				key = keyOf(name)
			}
			if written[parent][key] == "" && (key != "" || !entry.IsDir() && isData(name, entry.Size)) {
				return notReplaceable(table, fmt.Sprintf("it is not partitioned as the job's output is: it has %q where the job wrote %q",
					path.Join(parent, name), slices.Min(slices.Collect(maps.Values(written[parent])))))
			}
		}
		return ignoreAbsence(err)
	})
	if err != nil {
		return err
	}
	return c.checkFormat(ctx, store, table)
}

// keysByFolder has, for each folder that stays, an example of each key that the job writes in it. A file has the key "".
func (c tableChange) keysByFolder() map[string]map[string]string {
	written := map[string]map[string]string{}
	note := func(name, key string) {
		if parent := path.Dir(name); !c.replaces(parent) {
			if written[parent] == nil {
				written[parent] = map[string]string{}
			}
			written[parent][key] = name
		}
	}
	for _, file := range c.files {
		if isData(file.Name, file.Size) {
			note(file.Name, "")
		}
		for dir := path.Dir(file.Name); dir != "."; dir = path.Dir(dir) {
			if key := keyOf(path.Base(dir)); key != "" {
				note(dir, key)
			}
		}
	}
	return written
}

// checkFormat compares the job's files with one of the table's that stays. Named outputs have formats of their own.
func (c tableChange) checkFormat(ctx context.Context, store storage.Store, table storage.Path) error {
	var ours []string
	for _, file := range c.files {
		if top, _, nested := strings.Cut(file.Name, "/"); isData(file.Name, file.Size) && (!nested || keyOf(top) != "") {
			ours = append(ours, file.Name)
		}
	}
	if len(ours) == 0 {
		return nil
	}
	theirs, err := c.firstKeptFile(ctx, store, table, ".")
	if theirs == "" || slices.ContainsFunc(ours, func(name string) bool { return sameFormat(name, theirs) }) {
		return err
	}
	return notReplaceable(table, fmt.Sprintf("its files have another format: it has %q, and the job wrote %q", theirs, ours[0]))
}

func (c tableChange) firstKeptFile(ctx context.Context, store storage.Store, table storage.Path, dir string) (string, error) {
	entries, err := store.List(ctx, table.Join(dir))
	for _, entry := range entries {
		base := entry.Path.Base()
		switch name := path.Join(dir, base); {
		case !entry.IsDir() && isData(name, entry.Size) && !hiveName().MatchString(base):
			return name, nil
		case entry.IsDir() && keyOf(base) != "" && !c.replaces(name):
			if found, err := c.firstKeptFile(ctx, store, table, name); found != "" || err != nil {
				return found, err
			}
		}
	}
	return "", ignoreAbsence(err)
}

// sameFormat goes by names. One that shows no format is text, which may be CSV or JSON Lines.
func sameFormat(a, b string) bool {
	format := func(name string) string {
		if match := formatSuffix().FindStringSubmatch(name); match != nil {
			return match[1]
		}
		return ""
	}
	both := format(a) + format(b)
	return format(a) == format(b) || both == "csv" || both == "jsonl"
}
