// Package workdir lays out a node's share of one work directory:
//
//	heddle-NODE/cache/              shipped files
//	heddle-NODE/users/              what users' containers have fetched for themselves
//	heddle-NODE/apps/APP/served/    what the node serves for an application
//	heddle-NODE/apps/APP/CONTAINER/ a container's own files
//
// Nothing else in the directory is touched.
package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const served = "served"

// A Dir is the node's folder in one work directory.
type Dir string

// In returns the folder of a node in a configured directory.
func In(parent, node string) Dir { return Dir(filepath.Join(parent, "heddle-"+url.PathEscape(node))) }

// Cache holds shipped files.
func (d Dir) Cache() string { return filepath.Join(string(d), "cache") }

// UserCaches holds a folder for each user whose containers fetch files for themselves.
func (d Dir) UserCaches() string { return filepath.Join(string(d), "users") }

func (d Dir) apps() string { return filepath.Join(string(d), "apps") }

// Application holds all that an application has in the directory.
func (d Dir) Application(id string) string { return filepath.Join(d.apps(), id) }

// Served holds an application's served files.
func (d Dir) Served(application string) string {
	return filepath.Join(d.Application(application), served)
}

// Container holds what goes when a container ends.
func (d Dir) Container(application string, id uint64) string {
	return filepath.Join(d.Application(application), strconv.FormatUint(id, 10))
}

// ContainerOf returns the container in whose directory a path lies, if any.
func (d Dir) ContainerOf(path string) (id uint64, ok bool) {
	inside, ok := strings.CutPrefix(path, d.apps()+"/")
	_, inside, _ = strings.Cut(inside, "/")
	number, _, _ := strings.Cut(inside, "/")
	id, err := strconv.ParseUint(number, 10, 64)
	return id, ok && err == nil
}

// Applications lists those that have files here. A bad disk has none.
func (d Dir) Applications() []string {
	entries, _ := os.ReadDir(d.apps())
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = entry.Name()
	}
	return ids
}

// OpenServed opens an application's served files, such that no link of a task's
// making leads out of them.
func (d Dir) OpenServed(application string) (*os.Root, error) {
	apps, err := os.OpenRoot(d.apps())
	if err != nil {
		return nil, err
	}
	defer apps.Close()
	own, err := openUnlinked(apps, application)
	if err != nil {
		return nil, err
	}
	defer own.Close()
	return openUnlinked(own, served)
}

// openUnlinked opens a directory that is not a symbolic link.
func openUnlinked(parent *os.Root, name string) (*os.Root, error) {
	named, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if named.IsDir() {
		dir, err := parent.OpenRoot(name + "/.") // It may be a FIFO by now, which would block. The dot refuses one.
		if err != nil {
			return nil, err
		}
		if opened, err := dir.Stat("."); err == nil && os.SameFile(named, opened) {
			return dir, nil
		}
		dir.Close()
	}
	return nil, fmt.Errorf("the directory %s has been replaced", name)
}

// Remove removes a tree, even one in which a task has closed directories to writing.
func Remove(path string) error {
	err := os.RemoveAll(path)
	if errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	if !errors.Is(err, fs.ErrPermission) || os.Geteuid() == 0 { // No mode stops root.
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	// Whatever cannot be opened up shows in the second removal.
	_ = fs.WalkDir(parent.FS(), filepath.Base(path), func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = parent.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
