package fsshell

import (
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/storage"
)

// As in Hadoop, setting what a store does not have is no failure, so that one
// script serves all stores.

// change applies to what the operands name and, if recursive, to all below. It
// follows no link there, which could lead to files that the user never meant.
func (c call) change(operands []string, recursive bool, apply func(Entry) error) {
	var visit func(Entry)
	visit = func(e Entry) {
		if c.check(e.Name, apply(e)) && recursive && e.IsDir() && c.check(e.Name, c.ctx.Err()) {
			for _, child := range slices.DeleteFunc(c.Children(c.ctx, e), isLink) {
				visit(child)
			}
		}
	}
	for _, e := range c.Expand(c.ctx, operands) {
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
func (c call) chmod() error {
	// Hadoop goes on reading flags after a mode that looks like one, as in "-w -R".
	text, paths, recursive := c.operands[0], c.operands[1:], c.has("R")
	if strings.HasPrefix(text, "-") && paths[0] == "-R" && len(paths) > 1 {
		paths, recursive = paths[1:], true
	}
	change, err := parseMode(text)
	if err != nil {
		return err
	}
	c.change(paths, recursive, func(e Entry) error {
		if _, ok := storeAs[storage.ModeSetter](c.Shell, e); !ok {
			c.lacks(e, "permissions")
		} else if mode := change(e.Mode); modeBits(mode) != modeBits(e.Mode) {
			return c.setMode(c.ctx, e, mode)
		}
		return nil
	})
	return nil
}

// chown reads prefix and the first operand as OWNER:GROUP, and leaves one that is empty alone.
func (c call) chown(prefix string) error {
	const name = `([-+_./@a-zA-Z0-9]*)`
	match := regexp.MustCompile(`^\s*` + name + `(?::` + name + `)?\s*$`).FindStringSubmatch(prefix + c.operands[0])
	if match == nil || match[1]+match[2] == "" {
		return fmt.Errorf("'%s' does not match the expected pattern", c.operands[0])
	}
	known := owners{}
	ifChanged := func(wanted, present string) string {
		if wanted == present {
			return ""
		}
		return wanted
	}
	c.change(c.operands[1:], c.has("R"), func(e Entry) error {
		store, ok := storeAs[storage.OwnerSetter](c.Shell, e)
		oldOwner, oldGroup := known.of(e)
		owner, group := ifChanged(match[1], oldOwner), ifChanged(match[2], oldGroup)
		if !ok {
			c.lacks(e, "owners")
		} else if owner != "" || group != "" {
			return store.Chown(c.ctx, e.Path, owner, group)
		}
		return nil
	})
	return nil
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

// touch first makes a file that is missing, unless -c is given.
func (c call) touch() (err error) {
	when := time.Now()
	if c.has("t") {
		if when, err = time.ParseInLocation("20060102:150405", c.options["t"], time.Local); err != nil {
			return fmt.Errorf("%q is not a time such as 20260131:235959", c.options["t"])
		}
	}
	accessed, modified := when, when
	if c.has("a") && !c.has("m") {
		modified = time.Time{}
	} else if c.has("m") && !c.has("a") {
		accessed = time.Time{}
	}
	for _, t := range c.targets(c.ctx, c.operands...) {
		store, ok := storeAs[storage.TimeKeeper](c.Shell, t.Entry)
		switch {
		case !t.exists && (c.has("c") || !c.ensureFile(c.ctx, t)):
		case ok:
			c.check(t.Name, store.Chtimes(c.ctx, t.Path, accessed, modified))
		case t.exists:
			c.lacks(t.Entry, "times that can be set")
		}
	}
	return nil
}

// setReplication changes all files below the operands. With -w it returns once they have that many replicas.
func (c call) setReplication() error {
	replicas, err := strconv.ParseInt(c.operands[0], 10, 16)
	if err != nil || replicas < 1 {
		return fmt.Errorf("%q is not a positive number of replicas", c.operands[0])
	}
	var changed []Entry
	c.change(c.operands[1:], true, func(e Entry) error {
		store, ok := storeAs[storage.Replicator](c.Shell, e)
		switch {
		case !ok:
			c.lacks(e, "replicas")
		case !e.IsDir():
			if err := store.SetReplication(c.ctx, e.Path, uint16(replicas)); err != nil {
				return err
			}
			c.printf("Replication %d set: %s\n", replicas, display(e.Name))
			if c.has("w") {
				changed = append(changed, e)
			}
		}
		return nil
	})
	for _, e := range changed {
		c.printf("Waiting for %s ...", display(e.Name))
		if c.check(e.Name, c.awaitReplicas(c.ctx, e, int(replicas))) {
			c.printf(" done")
		}
		c.printf("\n")
	}
	return nil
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
