package cgroup

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A Ceiling is the most that a group may use, given its own limits and those of
// the groups around it. Where there is no limit, it is [math.MaxInt64].
type Ceiling struct {
	Memory, MilliCPUs int64
}

// ReadCeiling returns the ceiling of g or, if g is empty, of this process's own
// groups in either version of cgroups. Root is the machine's file tree. What it
// does not show is no limit.
func ReadCeiling(root fs.FS, g Group) Ceiling {
	dirs := []string{string(g)}
	if g == "" {
		dirs = ownDirectories(root)
	}
	ceiling := Ceiling{math.MaxInt64, math.MaxInt64}
	for _, dir := range dirs {
		// Only groups have these files, so the walk may pass the mount point.
		for ; dir != path.Dir(dir); dir = path.Dir(dir) {
			ceiling.lower(func(name string) []string { return strings.Fields(readText(root, path.Join(dir, name))) })
		}
	}
	return ceiling
}

// lower applies the limits of one group, whose files' words read returns.
func (c *Ceiling) lower(read func(file string) []string) {
	// Past memory.high a group is not killed, but slowed until it is of no use.
	for _, bytes := range []int64{
		positive(read("memory.max"), 0), positive(read("memory.high"), 0),
		number(read("memory.stat"), "hierarchical_memory_limit"), // version 1
	} {
		if bytes > 0 {
			c.Memory = min(c.Memory, bytes)
		}
	}
	cpu := slices.Concat(read("cpu.max"), read("cpu.cfs_quota_us"), read("cpu.cfs_period_us"))
	if quota, period := positive(cpu, 0), positive(cpu, 1); quota > 0 && period > 0 {
		c.MilliCPUs = min(c.MilliCPUs, quota*1000/period)
	}
}

// positive returns the number at a position, or zero for "max", -1 or none.
func positive(words []string, i int) int64 {
	if i >= len(words) {
		return 0
	}
	n, _ := strconv.ParseInt(words[i], 10, 64)
	return max(n, 0)
}

// ownDirectories finds the process's groups for memory and CPU below the mounts
// that show them. In a container, a mount often shows only a part of the hierarchy:
//
//	/proc/self/cgroup     4:memory:/docker/ab/nm
//	/proc/self/mountinfo  31 25 0:27 /docker/ab /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory
//
// gives /sys/fs/cgroup/memory/nm.
func ownDirectories(root fs.FS) (dirs []string) {
	memberships := readText(root, "/proc/self/cgroup")
	for line := range strings.Lines(readText(root, "/proc/self/mountinfo")) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 {
			continue
		}
		shown, point, kind, options := unescape(mount[3]), unescape(mount[4]), system[0], strings.Split(system[2], ",")
		for membership := range strings.Lines(memberships) {
			_, membership, _ = strings.Cut(strings.TrimSuffix(membership, "\n"), ":")
			names, group, _ := strings.Cut(membership, ":")
			limits := func(controller string) bool {
				return slices.Contains(options, controller) && slices.Contains(strings.Split(names, ","), controller)
			}
			mounted := kind == "cgroup2" && names == "" || kind == "cgroup" && (limits("memory") || limits("cpu"))
			if below, ok := strings.CutPrefix(group+"/", strings.TrimSuffix(shown, "/")+"/"); mounted && ok {
				dirs = append(dirs, path.Join(point, below))
			}
		}
	}
	return dirs
}

// unescape undoes mountinfo's octal escapes.
func unescape(field string) string {
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(field)
}

func readText(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, strings.TrimPrefix(name, "/"))
	return string(data)
}
