package workdir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/heddle/heddle/nodemanager/internal/account"
)

// passable lets every account through a directory, and none list it.
const passable = 0o711

// An UnfitError says why a directory is not this node's to use, however well its disk.
type UnfitError struct{ error }

func unfit(format string, args ...any) error { return UnfitError{fmt.Errorf(format, args...)} }

// Claims hold directories against other NodeManagers, which would remove this
// one's files as leftovers. They are safe for concurrent use.
type Claims struct {
	// ForAccounts says that containers run as other accounts than the NodeManager's.
	ForAccounts bool

	mu       sync.Mutex
	locks    map[Dir]*flock.Flock
	released bool
}

// Claim makes and locks a directory, unless that is done. It is called again and
// again, since a disk may be replaced.
func (c *Claims) Claim(d Dir) error {
	c.mu.Lock()
	lock := c.locks[d]
	c.mu.Unlock()
	if lock != nil && stillNamed(lock) {
		return nil
	}
	if err := c.make(string(d)); err != nil {
		return err
	}
	lock = flock.New(string(d), flock.SetFlag(os.O_RDONLY))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return unfit("the work directory %s is in use by another NodeManager", d)
	}
	if err := c.admitAccounts(d); err != nil {
		return errors.Join(err, lock.Close())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.released {
		return lock.Close()
	}
	if old := c.locks[d]; old != nil {
		old.Close()
	} else if c.locks == nil {
		c.locks = map[Dir]*flock.Flock{}
	}
	c.locks[d] = lock
	return nil
}

// Release gives up every directory.
func (c *Claims) Release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.released = true
	for _, lock := range c.locks {
		lock.Close()
	}
}

func stillNamed(lock *flock.Flock) bool {
	held, heldErr := lock.Stat()
	named, namedErr := os.Stat(lock.Path())
	return heldErr == nil && namedErr == nil && os.SameFile(held, named)
}

func (c *Claims) make(dir string) error {
	if c.ForAccounts {
		return MakePassable(dir)
	}
	return os.MkdirAll(dir, 0o700)
}

// MakePassable makes dir and its missing parents so that every account can pass
// through them, whatever the umask.
func MakePassable(dir string) error {
	err := os.Mkdir(dir, passable)
	if errors.Is(err, fs.ErrNotExist) && MakePassable(filepath.Dir(dir)) == nil {
		err = os.Mkdir(dir, passable)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(dir, passable)
}

func (c *Claims) admitAccounts(d Dir) error {
	if !c.ForAccounts {
		return nil
	}
	if err := checkWay(filepath.Dir(string(d))); err != nil {
		return err
	}
	if !account.CanLendIn(string(d)) {
		return unfit("the file system of %s has no POSIX access lists, which keep users apart: mount it with acl", d)
	}
	for _, dir := range []string{string(d), d.apps(), d.Cache()} {
		if err := MakePassable(dir); err != nil {
			return err
		}
		info, err := os.Lstat(dir)
		if err != nil {
			return err
		}
		if !info.IsDir() || Owner(info) != 0 {
			return unfit("%s is not a directory of root's, so another account could change what is in it: remove it", dir)
		}
		if err := os.Chmod(dir, passable); err != nil {
			return err
		}
	}
	return nil
}

// checkWay sees that every account can pass from / to dir, and none redirect it.
func checkWay(dir string) error {
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return err
	}
	for _, step := range []string{dir, resolved} {
		for ; step != "/"; step = filepath.Dir(step) {
			switch info, err := os.Stat(step); {
			case err != nil:
				return err
			case info.Mode()&0o001 == 0:
				return unfit("containers cannot reach their work directory through %s: run chmod o+x on it, or change workDirs", step)
			case Owner(info) != 0 || info.Mode()&0o022 != 0 && info.Mode()&fs.ModeSticky == 0:
				return unfit("%s, on the way to a work directory, can be changed by others than root: run chown "+
					"root and chmod go-w on it, or change workDirs", step)
			}
		}
	}
	return nil
}

// Owner is the id of a file's owner.
func Owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }
