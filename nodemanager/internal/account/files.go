package account

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Credential is what starts a process as the account.
func (a *Account) Credential() *syscall.Credential {
	if a == nil {
		return nil
	}
	return &syscall.Credential{Uid: a.UID, Gid: a.GID, Groups: a.Groups}
}

// Give makes path the account's own. Its directory must be closed to changes by
// any account but the NodeManager's.
func (a *Account) Give(path string) error {
	if a == nil {
		return nil
	}
	return os.Lchown(path, int(a.UID), int(a.GID))
}

// GiveTree is Give for a directory that only the NodeManager can enter, and all
// in it. The directory goes last, since from then on a task could plant links.
func (a *Account) GiveTree(root string) error {
	if a == nil {
		return nil
	}
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		return a.Give(path)
	})
	if err != nil {
		return err
	}
	return a.Give(root)
}

// GivePipe lets the account open a pipe again, as it does through /dev/stderr.
func (a *Account) GivePipe(pipe *os.File) error {
	if a == nil {
		return nil
	}
	return pipe.Chown(int(a.UID), int(a.GID))
}

// Lend lets the account, and no other, read or run a file of the NodeManager's,
// or enter a directory. It cannot change it.
func (a *Account) Lend(path string) error {
	if a == nil {
		return nil
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return admit(path, a.UID, uint16(info.Mode().Perm()>>6))
}

// LendTree is Lend for a file, or a directory and all in it.
func (a *Account) LendTree(root string) error {
	if a == nil {
		return nil
	}
	if err := a.Lend(root); err != nil {
		return err
	}
	// The root is the only way in, so plain modes will do below it.
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root || entry.Type() == fs.ModeSymlink {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		mode := info.Mode().Perm()
		if readable := mode | mode&0o500>>3 | mode&0o500>>6; readable != mode {
			return os.Chmod(path, readable)
		}
		return nil
	})
}
