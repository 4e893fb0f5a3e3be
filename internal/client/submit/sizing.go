package submit

import (
	"cmp"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

const (
	defaultMasterMemory = 128 * units.MiB

	minDefaultMemory = 128 * units.MiB
	maxDefaultMemory = units.GiB
	// memoryWithoutNodes is for a cluster that has no nodes to go by yet.
	memoryWithoutNodes = 512 * units.MiB
)

func (o *Options) masterMemory() units.Bytes { return cmp.Or(o.MasterMemory, defaultMasterMemory) }

// Size is the container that the options ask for. What they leave at zero is taken from own, which may be nil.
func (o *Options) Size(own *heddlev1.Resources) *heddlev1.Resources {
	return &heddlev1.Resources{
		MemoryBytes: cmp.Or(int64(o.Memory), own.GetMemoryBytes()),
		MilliCpus:   cmp.Or(int64(o.CPUs), own.GetMilliCpus()),
		Gpus:        cmp.Or(int64(o.GPUs), own.GetGpus()),
	}
}

// containerSize fills in what asked leaves at zero, such that every node with the GPUs
// for one holds a worker a core, and has a quarter of its memory left for ApplicationMasters.
func containerSize(asked *heddlev1.Resources, master units.Bytes, nodes []*heddlev1.Node) *heddlev1.Resources {
	memory, cpus, seen := maxDefaultMemory, units.CPU, false
	for _, node := range nodes {
		if node.GetState() == heddlev1.NodeState_NODE_STATE_LOST || node.GetCapacity().GetGpus() < asked.GetGpus() {
			continue
		}
		seen = true
		nodeMemory, nodeCPUs := units.Bytes(node.GetCapacity().GetMemoryBytes()), units.CPUs(node.GetCapacity().GetMilliCpus())
		workers := max(1, nodeCPUs/cmp.Or(units.CPUs(asked.GetMilliCpus()), units.CPU))
		memory = min(memory, (nodeMemory-max(master, nodeMemory/4))/units.Bytes(workers))
		cpus = min(cpus, nodeCPUs)
	}
	if !seen {
		memory = memoryWithoutNodes
	}
	memory = max(minDefaultMemory, memory/units.MiB*units.MiB)
	return &heddlev1.Resources{
		MemoryBytes: cmp.Or(asked.GetMemoryBytes(), int64(memory)), MilliCpus: cmp.Or(asked.GetMilliCpus(), int64(cpus)), Gpus: asked.GetGpus(),
	}
}
