package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// entryCost is charged for each name, so that the limit bounds their number too.
const entryCost = 4 << 10

type member struct {
	name     string
	mode     fs.FileMode
	modified time.Time
	size     int64
	content  io.Reader
	target   string
	hardLink bool
}

// A tree is an archive being unpacked.
type tree struct {
	Options
	ctx  context.Context
	root *os.Root
	size int64
	dirs map[string]bool
}

func (t *tree) add(m member) error {
	if err := t.ctx.Err(); err != nil {
		return err
	}
	if t.Keep != nil && !t.Keep(m.name) {
		return nil
	}
	if err := t.create(m); err != nil {
		return fmt.Errorf("%q: %w", m.name, err)
	}
	return nil
}

func (t *tree) create(m member) error {
	name, err := localName(m.name)
	if err != nil {
		return err
	}
	if m.mode.IsDir() {
		return t.mkdirAll(name)
	}
	if err := t.mkdirAll(path.Dir(name)); err != nil {
		return err
	}
	if err := errors.Join(t.charge(entryCost), t.charge(m.size)); err != nil {
		return ErrTooLarge
	}
	// Of two members with one name, the later wins.
	if err = t.place(name, m); errors.Is(err, fs.ErrExist) && !t.dirs[name] && t.root.Remove(name) == nil {
		err = t.place(name, m)
	}
	return err
}

func (t *tree) place(name string, m member) error {
	switch {
	case m.hardLink:
		target, err := localName(m.target)
		if err != nil || target == name {
			return err
		}
		return t.root.Link(target, name)
	case m.mode&fs.ModeSymlink != 0:
		return t.root.Symlink(m.target, name)
	case m.mode.IsRegular():
		return t.write(name, m)
	default:
		return errors.New("devices, pipes and sockets cannot be shipped")
	}
}

func (t *tree) write(name string, m member) error {
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// Both readers fail rather than give more than the size that was charged.
	_, err = io.Copy(file, m.content)
	// Containers share the tree, so others may not write; its owner must read.
	mode := cmp.Or(t.FileMode, m.mode.Perm()&^0o022|0o400)
	if err := errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	// Python trusts its compiled files by their sources' times.
	return t.root.Chtimes(name, time.Time{}, m.modified)
}

func (t *tree) mkdirAll(dir string) error {
	if t.dirs[dir] {
		return nil
	}
	if err := t.mkdirAll(path.Dir(dir)); err != nil {
		return err
	}
	if err := t.charge(entryCost); err != nil {
		return err
	}
	if err := t.root.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	t.dirs[dir] = true
	return nil
}

func (t *tree) charge(size int64) error {
	if size < 0 || size > t.Limit-t.size {
		return ErrTooLarge
	}
	t.size += size
	return nil
}

// localName drops a leading slash, as tar and unzip do.
func localName(name string) (string, error) {
	const maxPath = 4096
	if len(name) > maxPath {
		return "", fmt.Errorf("the name is longer than %d bytes", maxPath)
	}
	name = path.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(name) {
		return "", errors.New("it leads out of the archive")
	}
	return name, nil
}
