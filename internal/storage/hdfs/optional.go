package hdfs

import (
	"context"
	"math"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/storage"
)

// send makes a call that the library lacks, the same on every try.
func (h *Store) send(ctx context.Context, op string, p storage.Path, method string, request proto.Message) error {
	call := h.direct.NewCall(method, request)
	return h.do(ctx, op, p, func(*connection) error { return h.direct.Send(ctx, call, new(emptypb.Empty)) })
}

// Chown implements [storage.OwnerSetter]. The library's own drops the reason for a refusal.
func (h *Store) Chown(ctx context.Context, p storage.Path, owner, group string) error {
	request := &hadooppb.SetOwnerRequest{Path: new(p.Name())}
	if owner != "" {
		request.Owner = &owner
	}
	if group != "" {
		request.Group = &group
	}
	return h.send(ctx, "chown", p, "setOwner", request)
}

// AccessTime implements [storage.TimeKeeper].
func (h *Store) AccessTime(ctx context.Context, p storage.Path) (accessed time.Time, err error) {
	err = h.do(ctx, "stat", p, func(c *connection) error {
		stat, err := c.Stat(p.Name())
		if err == nil {
			accessed = time.UnixMilli(int64(statusOf(stat).GetAccessTime()))
		}
		return err
	})
	return accessed, err
}

// Chtimes implements [storage.TimeKeeper]. The library's own drops milliseconds,
// and always sets both times.
func (h *Store) Chtimes(ctx context.Context, p storage.Path, accessed, modified time.Time) error {
	millis := func(t time.Time) *uint64 {
		if t.IsZero() {
			return new(uint64(math.MaxUint64))
		}
		return new(uint64(t.UnixMilli()))
	}
	request := &hadooppb.SetTimesRequest{Path: new(p.Name()), Modified: millis(modified), Accessed: millis(accessed)}
	return h.send(ctx, "set times of", p, "setTimes", request)
}

// CheckAccess implements [storage.AccessChecker].
func (h *Store) CheckAccess(ctx context.Context, p storage.Path, right storage.Right) error {
	return h.send(ctx, "access", p, "checkAccess", &hadooppb.CheckAccessRequest{Path: new(p.Name()), Rights: new(uint32(right))})
}

// SetReplication implements [storage.Replicator].
func (h *Store) SetReplication(ctx context.Context, p storage.Path, replicas uint16) error {
	return h.do(ctx, "set replication of", p, func(c *connection) error {
		// The library's error for these has no type, and would be retried.
		switch stat, err := c.Stat(p.Name()); {
		case err != nil:
			return err
		case stat.IsDir():
			return syscall.EISDIR
		case statusOf(stat).GetEcPolicy() != nil:
			return errErasureCoded
		}
		return c.SetReplication(p.Name(), replicas)
	})
}

// RemoveDir implements [storage.DirRemover].
func (h *Store) RemoveDir(ctx context.Context, dir storage.Path) error {
	if dir.IsRoot() {
		return storage.PathError("remove", dir, storage.ErrRemoveRoot)
	}
	return h.do(ctx, "remove", dir, func(c *connection) error { return c.Remove(dir.Name()) })
}

// RenameToTrash implements [storage.Trasher].
func (h *Store) RenameToTrash(ctx context.Context, from, to storage.Path) error {
	request := &hadooppb.TrashRequest{From: new(from.Name()), To: new(to.Name()), Replace: new(false), ToTrash: new(true)}
	return h.send(ctx, "rename", from, "rename2", request)
}

// Space implements [storage.SpaceReporter].
func (h *Store) Space(ctx context.Context, p storage.Path) (space storage.Space, err error) {
	err = h.do(ctx, "statfs", p, func(c *connection) error {
		info, err := c.StatFs()
		space = storage.Space{Size: int64(info.Capacity), Used: int64(info.Used), Available: int64(info.Remaining)}
		return err
	})
	return space, err
}

// Summarize implements [storage.Summarizer].
func (h *Store) Summarize(ctx context.Context, root storage.Path) (usage storage.Usage, quotas storage.Quotas, err error) {
	err = h.do(ctx, "summarize", root, func(c *connection) error {
		s, err := c.GetContentSummary(root.Name())
		if err != nil {
			return err
		}
		usage = storage.Usage{
			Directories: int64(s.DirectoryCount()), Files: int64(s.FileCount()), Bytes: s.Size(), Stored: s.SizeAfterReplication(),
		}
		quotas = storage.Quotas{Names: int64(s.NameQuota()), Stored: s.SpaceQuota()}
		return nil
	})
	return usage, quotas, err
}
