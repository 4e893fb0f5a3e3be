package storage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/user"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// Append implements [Appender].
func (l Local) Append(_ context.Context, p Path, data io.Reader) error {
	file, err := os.OpenFile(p.name, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, data); err == nil && !l.SkipSync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Chown implements [OwnerSetter]. It takes numbers as well as names.
func (Local) Chown(_ context.Context, p Path, owner, group string) error {
	if u, err := user.Lookup(owner); err == nil {
		owner = u.Uid
	}
	if g, err := user.LookupGroup(group); err == nil {
		group = g.Gid
	}
	uid, ownerErr := localID(owner, user.UnknownUserError(owner))
	gid, groupErr := localID(group, user.UnknownGroupError(group))
	if err := cmp.Or(ownerErr, groupErr); err != nil {
		return PathError("chown", p, err)
	}
	return os.Chown(p.name, uid, gid)
}

// localID gives -1, which changes nothing, for an empty text.
func localID(text string, unknown error) (int, error) {
	id, err := strconv.ParseUint(text, 10, 31)
	switch {
	case text == "":
		return -1, nil
	case err != nil:
		return 0, unknown
	}
	return int(id), nil
}

// AccessTime implements [TimeKeeper].
func (Local) AccessTime(_ context.Context, p Path) (time.Time, error) {
	var stat unix.Stat_t
	err := unix.Stat(p.name, &stat)
	return time.Unix(stat.Atim.Unix()), PathError("stat", p, err)
}

// Chtimes implements [TimeKeeper].
func (Local) Chtimes(_ context.Context, p Path, accessed, modified time.Time) error {
	return os.Chtimes(p.name, accessed, modified)
}

// CheckAccess implements [AccessChecker].
func (Local) CheckAccess(_ context.Context, p Path, right Right) error {
	err := unix.Access(p.name, uint32(right))
	if errors.Is(err, unix.EROFS) {
		err = os.ErrPermission
	}
	return PathError("access", p, err)
}

// RemoveDir implements [DirRemover].
func (Local) RemoveDir(_ context.Context, dir Path) error {
	return PathError("remove", dir, unix.Rmdir(dir.name))
}

// Space implements [SpaceReporter].
func (Local) Space(_ context.Context, p Path) (Space, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(p.name, &stat)
	bytes := func(blocks uint64) int64 { return int64(blocks * uint64(stat.Bsize)) }
	return Space{Size: bytes(stat.Blocks), Used: bytes(stat.Blocks - stat.Bfree), Available: bytes(stat.Bavail)}, PathError("statfs", p, err)
}
