package commit

import (
	"fmt"
	"path"
	"strings"

	"github.com/heddle/heddle/internal/base/lazy"
)

// partEnding has only the suffixes that Heddle's own formats give, since
// part-00000.xlsx or part-00000.bak is more likely a person's work.
const partEnding = `(_\d{4})?(\.(csv|jsonl|parquet))?(\.(gz|bz2|deflate|zst|snappy|lz4))?$`

var (
	partName       = lazy.Regexp(`^part-(\d{5,}|[mr]-\d{5,}(-[\w-]+)?)` + partEnding)
	rejectedName   = lazy.Regexp(`^_rejected/stage\d+-task\d+(-j[0-9a-f]{16})?\.jsonl$`)
	systemFileName = lazy.Regexp(`^\.(DS_Store|.*\.crc)$`)
	// partKind captures what marks a part of a named output.
	partKind = lazy.Regexp(`^part-([mr]-)?\d{5}`)
)

// checkUnmixed keeps the folders by key apart from those of named outputs. No
// one task can, since each knows only its own keys.
func checkUnmixed(files []File) error {
	named := map[string]bool{}
	for _, file := range files {
		top, _, nested := strings.Cut(file.Name, "/")
		kind := partKind().FindStringSubmatch(path.Base(file.Name))
		if !nested || kind == nil {
			continue
		}
		if was, seen := named[top]; seen && was != (kind[1] != "") {
			return fmt.Errorf("the folder %q is both a key's and a named output's: rename the output, or give the keys' folders a prefix", top)
		}
		named[top] = kind[1] != ""
	}
	return nil
}
