package submit

import (
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

func node(memory units.Bytes, cpus units.CPUs) *heddlev1.Node {
	return &heddlev1.Node{
		State: heddlev1.NodeState_NODE_STATE_RUNNING, Capacity: units.Resources(memory, cpus), ScratchFreeBytes: int64(units.GiB),
	}
}

func TestDefaultSizesLeaveRoomForOneWorkerACore(t *testing.T) {
	for _, memory := range []units.Bytes{512 * units.MiB, 2 * units.GiB, 7000 * units.MiB, 256 * units.GiB} {
		for _, cores := range []units.CPUs{1, 2, 3} {
			size := containerSize(nil, defaultMasterMemory, []*heddlev1.Node{node(units.TiB, 8*units.CPU), node(memory, cores*units.CPU)})
			if units.Bytes(size.GetMemoryBytes())*units.Bytes(cores)+defaultMasterMemory > memory || size.GetMilliCpus() != 1000 {
				t.Errorf("%s on a node of %s and %d cores", units.Describe(size), memory, cores)
			}
		}
	}
}

func TestContainerSize(t *testing.T) {
	lost := node(256*units.MiB, units.CPU)
	lost.State = heddlev1.NodeState_NODE_STATE_LOST
	for _, test := range []struct {
		asked *heddlev1.Resources
		nodes []*heddlev1.Node
		want  string
	}{
		{nil, nil, "512MiB and 1 CPU"},
		{nil, []*heddlev1.Node{node(2*units.GiB, 2*units.CPU), lost}, "768MiB and 1 CPU"},
		{nil, []*heddlev1.Node{node(64*units.GiB, units.CPU/2)}, "1GiB and 0.5 CPUs"},
		{nil, []*heddlev1.Node{node(units.GiB, 64*units.CPU)}, "128MiB and 1 CPU"},
		{units.Resources(0, units.CPU/2), []*heddlev1.Node{node(2*units.GiB, 2*units.CPU)}, "384MiB and 0.5 CPUs"},
		{units.Resources(64*units.GiB, 9*units.CPU), []*heddlev1.Node{node(2*units.GiB, 2*units.CPU)}, "64GiB and 9 CPUs"},
	} {
		if got := units.Describe(containerSize(test.asked, defaultMasterMemory, test.nodes)); got != test.want {
			t.Errorf("%v on %v: got %s, want %s", test.asked, test.nodes, got, test.want)
		}
	}
}
