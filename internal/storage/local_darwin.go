package storage

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func renameExclusive(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }

// startWriteBack does nothing: macOS has no such hint.
func startWriteBack(*os.File, int64, int64) {}

func changeTime(stat *syscall.Stat_t) time.Time { return time.Unix(stat.Ctimespec.Unix()) }
