package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

func renameExclusive(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }

// startWriteBack does nothing: macOS has no such hint.
func startWriteBack(*os.File, int64, int64) {}
