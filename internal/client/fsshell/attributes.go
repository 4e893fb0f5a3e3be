package fsshell

import (
	"context"
	"io/fs"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/storage"
)

// As in Hadoop, setting what a store does not have is no failure, so that one
// script serves all stores.

// change applies to what the operands name and, if recursive, to all below. It
// follows no link there, which could lead to files that the user never meant.
func (s *Shell) change(ctx context.Context, operands []string, recursive bool, apply func(Entry) error) {
	var visit func(Entry)
	visit = func(e Entry) {
		if s.check(e.Name, apply(e)) && recursive && e.IsDir() && s.check(e.Name, ctx.Err()) {
			for _, child := range slices.DeleteFunc(s.Children(ctx, e), isLink) {
				visit(child)
			}
		}
	}
	for _, e := range s.Expand(ctx, operands) {
		visit(e)
	}
}

// lacks says, once, that a command has no effect on the store of e.
func (s *Shell) lacks(e Entry, what string) {
	if !s.warnedOfLack {
		s.warn("`%s' is in a store that keeps no %s, so nothing changes", e.Name, what)
	}
	s.warnedOfLack = true
}

func (s *Shell) setMode(ctx context.Context, e Entry, mode fs.FileMode) error {
	if store, ok := storeAs[storage.ModeSetter](s, e); ok {
		return store.Chmod(ctx, e.Path, fileMode(modeBits(mode)))
	}
	return nil
}

// chmod makes no call that would change nothing, so it needs no right to.
func (s *Shell) chmod(ctx context.Context, operands []string, change modeChange, recursive bool) {
	s.change(ctx, operands, recursive, func(e Entry) error {
		if _, ok := storeAs[storage.ModeSetter](s, e); !ok {
			s.lacks(e, "permissions")
		} else if mode := change(e.Mode); modeBits(mode) != modeBits(e.Mode) {
			return s.setMode(ctx, e, mode)
		}
		return nil
	})
}

// chown leaves an owner or group that is given as empty alone.
func (s *Shell) chown(ctx context.Context, operands []string, owner, group string, recursive bool) {
	known := owners{}
	ifChanged := func(wanted, present string) string {
		if wanted == present {
			return ""
		}
		return wanted
	}
	s.change(ctx, operands, recursive, func(e Entry) error {
		store, ok := storeAs[storage.OwnerSetter](s, e)
		oldOwner, oldGroup := known.of(e)
		owner, group := ifChanged(owner, oldOwner), ifChanged(group, oldGroup)
		if !ok {
			s.lacks(e, "owners")
		} else if owner != "" || group != "" {
			return store.Chown(ctx, e.Path, owner, group)
		}
		return nil
	})
}

// accessed gives the start of 1970 where the store does not know, as Hadoop does.
func (s *Shell) accessed(ctx context.Context, e Entry) time.Time {
	store, ok := storeAs[storage.TimeKeeper](s, e)
	if !ok {
		return time.Unix(0, 0)
	}
	accessed, err := store.AccessTime(ctx, e.Path)
	s.check(e.Name, err)
	return accessed
}

// touch sets those times that are not zero. With create, it first makes a file that is missing.
func (s *Shell) touch(ctx context.Context, operands []string, accessed, modified time.Time, create bool) {
	for _, t := range s.targets(ctx, operands...) {
		store, ok := storeAs[storage.TimeKeeper](s, t.Entry)
		switch {
		case !t.exists && !create:
		case !t.exists && !s.ensureFile(ctx, t):
		case ok:
			s.check(t.Name, store.Chtimes(ctx, t.Path, accessed, modified))
		case t.exists:
			s.lacks(t.Entry, "times that can be set")
		}
	}
}

// setReplication changes all files below the operands. With wait it returns once they have that many replicas.
func (s *Shell) setReplication(ctx context.Context, operands []string, replicas uint16, wait bool) {
	var changed []Entry
	s.change(ctx, operands, true, func(e Entry) error {
		store, ok := storeAs[storage.Replicator](s, e)
		switch {
		case !ok:
			s.lacks(e, "replicas")
		case !e.IsDir():
			if err := store.SetReplication(ctx, e.Path, replicas); err != nil {
				return err
			}
			s.printf("Replication %d set: %s\n", replicas, display(e.Name))
			if wait {
				changed = append(changed, e)
			}
		}
		return nil
	})
	for _, e := range changed {
		s.printf("Waiting for %s ...", display(e.Name))
		if s.check(e.Name, s.awaitReplicas(ctx, e, int(replicas))) {
			s.printf(" done")
		}
		s.printf("\n")
	}
}

func (s *Shell) awaitReplicas(ctx context.Context, e Entry, replicas int) error {
	for pauses := retry.Doubling(100*time.Millisecond, 10*time.Second); ; {
		blocks, err := s.Stores.Blocks(ctx, e.Path)
		if err != nil || !slices.ContainsFunc(blocks, func(b storage.Block) bool { return len(b.Replicas) != replicas }) {
			return err
		}
		if err := retry.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
}
