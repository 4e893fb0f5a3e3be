package resource

import (
	"maps"
	"slices"
)

// GPUVariable lists the devices that a CUDA program uses.
const GPUVariable = "CUDA_VISIBLE_DEVICES"

// Devices are the GPUs of one node, by name, and the containers that hold them.
// It is not safe for concurrent use.
type Devices struct {
	names   []string
	holders map[string]uint64
}

// NewDevices returns devices that are all free.
func NewDevices(names []string) *Devices {
	return &Devices{names: names, holders: map[string]uint64{}}
}

// Take gives a container the first count devices that are free, or none if there are too few.
func (d *Devices) Take(container uint64, count int64) (names []string, ok bool) {
	free := slices.DeleteFunc(slices.Clone(d.names), func(name string) bool {
		_, held := d.holders[name]
		return held
	})
	if int64(len(free)) < count {
		return nil, false
	}
	d.Restore(container, free[:count])
	return free[:count], true
}

// Restore notes what a container was given before the node restarted.
func (d *Devices) Restore(container uint64, names []string) {
	for _, name := range names {
		d.holders[name] = container
	}
}

// Release frees all that a container holds.
func (d *Devices) Release(container uint64) {
	maps.DeleteFunc(d.holders, func(_ string, holder uint64) bool { return holder == container })
}
