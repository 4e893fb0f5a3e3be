package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const (
	// layout is the version of the folder. It changes when an earlier release could no longer use it.
	layout      = 1
	labelFile   = "label"
	labelFormat = "heddle resourcemanager layout %d name %q\n"
)

func writeLabel(dir, owner string) error {
	return renameio.WriteFile(filepath.Join(dir, labelFile), fmt.Appendf(nil, labelFormat, layout, owner), 0o600, renameio.WithTempDir(dir))
}

// checkLabel refuses a folder that is not the owner's to change.
func checkLabel(dir, owner string) (labelled bool, _ error) {
	path := filepath.Join(dir, labelFile)
	label, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	var version int
	var named string
	switch _, err := fmt.Sscanf(string(label), labelFormat, &version, &named); {
	case version > layout:
		return false, fmt.Errorf(
			"%s states layout %d, and this build reads up to %d: a newer release of Heddle wrote it; upgrade this ResourceManager",
			path, version, layout)
	case err != nil:
		return false, lossf(path, "is damaged (if the folder is the dataDir of %s, it is enough to remove that file)", owner)
	case named != owner:
		return false, fmt.Errorf("%s says that the folder holds the data of %s, but these credentials are those of %s", path, named, owner)
	default:
		return true, nil
	}
}
