package task

import (
	"testing"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/graph"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

func TestDefaultsSuitInputAndCluster(t *testing.T) {
	for _, c := range []struct {
		input          units.Bytes
		cpus           units.CPUs
		sortedInputs   int
		mergeWidth     uint32
		maps, reducers int64
	}{
		{input: 0, cpus: 2, maps: 0, reducers: 1},
		{input: 10 * units.KiB, cpus: 100, maps: 1, reducers: 1},
		{input: 40 * units.MiB, cpus: 2, maps: 2, reducers: 2},
		{input: 40 * units.MiB, cpus: 100, maps: 10, reducers: 3},
		{input: units.GiB, cpus: 3, maps: 6, reducers: 3},
		{input: units.GiB, cpus: 0, maps: 4, reducers: 1},
		{input: units.TiB, cpus: 100, maps: 4100, reducers: 600},
		{input: units.GiB, cpus: 3, sortedInputs: 1, maps: 18, reducers: 3},
		{input: 40 * units.GiB, cpus: 10, sortedInputs: 1, maps: 250, reducers: 20},
		{input: 10 * units.GiB, cpus: 10, sortedInputs: 2, maps: 120, reducers: 10},
		{input: 10 * units.GiB, cpus: 10, sortedInputs: 1, mergeWidth: 100, maps: 90, reducers: 10},
		{input: units.TiB, cpus: 100, sortedInputs: 1, maps: 4100, reducers: 600},
	} {
		p := &Planning{
			Job:      &mrpb.Job{Container: units.Resources(units.GiB, units.CPU), Tuning: &mrpb.Tuning{MergeWidth: c.mergeWidth}},
			Capacity: units.Resources(units.TiB, c.cpus*units.CPU),
		}
		total := int64(c.input)
		maps, reducers := ceilDiv(total, p.SplitBytes(total, c.sortedInputs)), int64(p.Reducers(total))
		if maps != c.maps || reducers != c.reducers {
			t.Errorf("%v on %d CPUs: %d maps and %d reducers, want %d and %d", c.input, c.cpus, maps, reducers, c.maps, c.reducers)
		}
	}
}

func TestMapOutputIsStoredCompressedOnlyIfLarge(t *testing.T) {
	g, err := graph.New([]graph.Node{{Inputs: []graph.Input{{From: graph.Files}}}})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		nodes          int
		input, scratch units.Bytes
		want           bool
	}{
		{nodes: 2, input: units.GiB, scratch: units.TiB},
		{nodes: 2, input: 5 * units.GiB, scratch: units.TiB, want: true},
		{nodes: 1, input: 5 * units.GiB, scratch: units.TiB},
		{nodes: 1, input: units.GiB, scratch: units.GiB, want: true},
	} {
		p := &Planning{Job: new(mrpb.Job), Nodes: c.nodes, Capacity: units.Resources(4*units.GiB, units.CPU), ScratchFreeBytes: int64(c.scratch)}
		split := &mrpb.Split{Chunks: []*mrpb.Chunk{{Length: int64(c.input)}}}
		plan, err := p.Plan(g, []Sizes{{Splits: [][]*mrpb.Split{{split}}, Reducers: 1}})
		if err != nil || plan.GetCompressShuffle() != c.want {
			t.Errorf("%+v gives %v and %v", c, plan.GetCompressShuffle(), err)
		}
	}
}

func TestBufferAndHeapFitTheContainer(t *testing.T) {
	for memory := 64 * units.MiB; memory <= 64*units.GiB; memory *= 2 {
		for _, asked := range []int64{0, 1, 100 << 20, 1 << 50} {
			job := &mrpb.Job{Container: units.Resources(memory, units.CPU), Tuning: &mrpb.Tuning{SortBufferBytes: asked}}
			if buffer := BufferBytes(job); buffer < minBufferBytes || processBytes+int64(buffer)+HeapBytes(job) > int64(memory) {
				t.Errorf("%v, asking for %d: a buffer of %d and a heap of %d", memory, asked, buffer, HeapBytes(job))
			}
		}
	}
}

func TestPartNamesSortInTaskOrder(t *testing.T) {
	name := func(index, tasks uint32) string {
		return PartName(int(index), int(tasks))
	}
	if got := name(7, 100_000); got != "part-00007" {
		t.Errorf("got %s", got)
	}
	if before, after := name(99_999, 100_001), name(100_000, 100_001); before >= after {
		t.Errorf("%s does not sort before %s", before, after)
	}
}
