package cgroup

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	mountPoint = "/sys/fs/cgroup"
	// ownLeaf is where the NodeManager goes, since a group that hands controllers
	// down can hold no process.
	ownLeaf = "nodemanager"
	// The package's NodeManager is lent the group of a second unit.
	packagedUnit, containersUnit = "heddle-nodemanager.service", "heddle-containers.service"
)

var controllers = []string{"cpu", "memory", "pids"}

// Find returns the group that systemd has delegated to this process alone. It
// changes nothing.
func Find() (Group, error) {
	own, err := ownGroup()
	if err != nil {
		return "", err
	}
	switch parent, name := Group(filepath.Dir(string(own))), filepath.Base(string(own)); {
	case name == ownLeaf && parent.markedDelegated():
		return parent, nil
	case name == packagedUnit && parent.Child(containersUnit).markedDelegated():
		return parent.Child(containersUnit), nil
	}
	if !own.markedDelegated() {
		return "", fmt.Errorf("%s is not marked as delegated", own)
	}
	if !slices.Equal(own.words("cgroup.procs"), []string{strconv.Itoa(os.Getpid())}) {
		return "", fmt.Errorf("%s is shared with other processes", own)
	}
	return own, nil
}

func ownGroup() (Group, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(memberships)) {
		if path, ok := strings.CutPrefix(strings.TrimSpace(line), "0::"); ok && Group(mountPoint).isVersion2() {
			return Group(filepath.Join(mountPoint, path)), nil
		}
	}
	return "", fmt.Errorf("%s is not cgroup v2", mountPoint)
}

func (g Group) isVersion2() bool {
	var stat unix.Statfs_t
	return unix.Statfs(string(g), &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC
}

func (g Group) markedDelegated() bool {
	return slices.ContainsFunc([]string{"trusted.delegate", "user.delegate"}, func(attribute string) bool {
		value := make([]byte, 1)
		_, err := unix.Getxattr(string(g), attribute, value)
		return err == nil && value[0] == '1'
	})
}

// Claim prepares a delegated group, and returns the one inside it that will hold
// a node's containers. Nothing outside the delegated group is changed.
func Claim(delegated Group, node string) (Group, error) {
	if err := delegated.checkUsable(); err != nil {
		return "", err
	}
	switch members := delegated.words("cgroup.procs"); {
	case len(members) == 0:
	case !slices.Equal(members, []string{strconv.Itoa(os.Getpid())}):
		return "", fmt.Errorf("%s holds other processes, so it cannot have limited groups inside it", delegated)
	default:
		leaf := delegated.Child(ownLeaf)
		if err := leaf.make(); err != nil {
			return "", err
		}
		if err := leaf.write("cgroup.procs", members[0]); err != nil {
			return "", err
		}
	}
	// One group around all containers keeps them from using up the NodeManager's resources.
	parent := delegated.Child("heddle-" + url.PathEscape(node))
	for _, g := range []Group{delegated, parent} {
		if err := g.make(); err != nil {
			return "", err
		}
		if err := g.write("cgroup.subtree_control", "+"+strings.Join(controllers, " +")); err != nil {
			return "", err
		}
	}
	return parent, parent.Child("probe").checkStart()
}

func (g Group) checkUsable() error {
	switch {
	case !g.isVersion2():
		return fmt.Errorf("%s is not a cgroup v2 group", g)
	case len(g.words("cgroup.type")) == 0:
		return fmt.Errorf("%s is the whole machine's group: name one that is delegated to Heddle", g)
	}
	if _, err := os.Stat(g.file("cgroup.kill")); err != nil {
		return fmt.Errorf("cgroup isolation needs Linux 5.14 or later: %w", err)
	}
	for _, controller := range controllers {
		if !slices.Contains(g.words("cgroup.controllers"), controller) {
			return fmt.Errorf("the %s controller is not delegated to %s", controller, g)
		}
	}
	return nil
}

// checkStart finds out now whether a process can be started in a group, which a
// sandbox or the lack of a permission may forbid.
func (g Group) checkStart() error {
	if err := g.make(); err != nil {
		return err
	}
	attributes := &syscall.SysProcAttr{}
	dir, err := g.Enter(attributes)
	if err != nil {
		return errors.Join(err, g.Remove())
	}
	defer dir.Close()
	// Only a process that has got into the group can find its program missing.
	if _, err := syscall.ForkExec(g.file("no-program"), []string{"probe"},
		&syscall.ProcAttr{Sys: attributes}); !errors.Is(err, syscall.ENOENT) {
		return errors.Join(fmt.Errorf("no process can be started in %s: %w", g, err), g.Remove())
	}
	return g.Remove()
}

// Enter makes a process with these attributes begin its life in the group. The
// file must stay open until it has started.
func (g Group) Enter(attributes *syscall.SysProcAttr) (*os.File, error) {
	dir, err := os.Open(string(g))
	if err == nil {
		attributes.UseCgroupFD, attributes.CgroupFD = true, int(dir.Fd())
	}
	return dir, err
}
