package cgroup

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestCeilingIsTheLowestLimitAroundTheContainers(t *testing.T) {
	const (
		none    = math.MaxInt64
		own     = "proc/self/cgroup"
		mounts  = "proc/self/mountinfo"
		top     = "sys/fs/cgroup/"
		unified = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	)
	for name, test := range map[string]struct {
		group Group
		files map[string]string
		want  Ceiling
	}{
		"no cgroups": {want: Ceiling{none, none}},
		"no limits": {
			files: map[string]string{own: "0::/a\n", mounts: unified, top + "a/memory.max": "max\n", top + "a/cpu.max": "max 100000\n"},
			want:  Ceiling{none, none},
		},
		"a container with its own namespace": {
			files: map[string]string{own: "0::/\n", mounts: unified, top + "memory.max": "4096\n", top + "cpu.max": "150000 100000\n"},
			want:  Ceiling{4096, 1500},
		},
		"a slice that is tighter than its unit": {
			files: map[string]string{
				own: "0::/a.slice/b.service\n", mounts: unified, top + "other/memory.max": "1\n",
				top + "a.slice/memory.high": "2000\n", top + "a.slice/cpu.max": "100000 50000\n",
				top + "a.slice/b.service/memory.max": "3000\n", top + "a.slice/b.service/cpu.max": "300000 100000\n",
			},
			want: Ceiling{2000, 2000},
		},
		"containers in another unit than the NodeManager": {
			group: "/sys/fs/cgroup/containers/heddle-n1",
			files: map[string]string{
				own: "0::/nm\n", mounts: unified, top + "nm/memory.max": "100\n", top + "nm/cpu.max": "1000 100000\n",
				top + "containers/memory.max": "9000\n",
			},
			want: Ceiling{9000, none},
		},
		"version 1, of which a part is mounted": {
			files: map[string]string{
				own: "5:cpu,cpuacct:/pod a/nm\n4:memory:/pod a/nm\n0::/\n",
				mounts: `31 25 0:27 /pod\040a /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory` + "\n" +
					`32 25 0:28 /pod\040a /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct` + "\n" +
					"33 25 0:27 /pod /mnt rw - cgroup cgroup rw,memory\n",
				"mnt/memory.stat":                        "hierarchical_memory_limit 1\n",
				top + "memory/nm/memory.stat":            "cache 5\nhierarchical_memory_limit 8192\n",
				top + "cpu,cpuacct/nm/cpu.cfs_quota_us":  "-1\n",
				top + "cpu,cpuacct/nm/cpu.cfs_period_us": "100000\n",
				top + "cpu,cpuacct/cpu.cfs_quota_us":     "250000\n",
				top + "cpu,cpuacct/cpu.cfs_period_us":    "100000\n",
			},
			want: Ceiling{8192, 2500},
		},
	} {
		root := fstest.MapFS{}
		for file, text := range test.files {
			root[file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := ReadCeiling(root, test.group); got != test.want {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
