package account

import (
	"cmp"
	"encoding/binary"
	"io/fs"
	"runtime"

	"golang.org/x/sys/unix"
)

// Supported says whether containers can run as other accounts on this system.
const Supported = true

const aclAttribute = "system.posix_acl_access"

// admit sets an access list in which the owner keeps its permissions, and uid has
// the same but for writing. A group would not do, since users may share theirs.
func admit(path string, uid uint32, owner uint16) error {
	const (
		version                                         = 2
		ownerTag, userTag, groupTag, maskTag, othersTag = 0x01, 0x02, 0x04, 0x10, 0x20
		write                                           = 0o2
	)
	type entry struct {
		Tag, Permissions uint16
		ID               uint32
	}
	list, err := binary.Append(binary.LittleEndian.AppendUint32(nil, version), binary.LittleEndian, []entry{
		{ownerTag, owner, 0}, {userTag, owner &^ write, uid}, {groupTag, 0, 0}, {maskTag, owner &^ write, 0}, {othersTag, 0, 0},
	})
	if err == nil {
		err = unix.Setxattr(path, aclAttribute, list, 0)
	}
	if err != nil {
		return &fs.PathError{Op: "set the POSIX access list of", Path: path, Err: err}
	}
	return nil
}

// CanLendIn reports whether dir's file system may have the access lists that Lend needs.
func CanLendIn(dir string) bool {
	_, err := unix.Getxattr(dir, aclAttribute, nil)
	return err != unix.EOPNOTSUPP
}

// Look runs look with only the account's rights to files.
func (a *Account) Look(look func() error) error {
	if a == nil {
		return look()
	}
	done := make(chan error)
	go func() {
		// These calls change one thread, which ends with the goroutine that has it locked.
		runtime.LockOSThread()
		groups := make([]int, len(a.Groups))
		for i, group := range a.Groups {
			groups[i] = int(group)
		}
		err := cmp.Or(unix.Setgroups(groups), unix.Setfsgid(int(a.GID)), unix.Setfsuid(int(a.UID)))
		if err == nil {
			err = look()
		}
		done <- err
	}()
	return <-done
}
