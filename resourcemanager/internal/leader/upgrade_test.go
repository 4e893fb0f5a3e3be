package leader

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

func TestNoGPUIsGrantedBeforeTheUpgrade(t *testing.T) {
	s := newStage(t)
	config := s.config
	config.FirstFormat = 1
	s.Leader = New(state.New(), 1, config, s.clock)
	s.run("nodes 1 8GiB 4 2")
	if refusal := s.run("submit early -gpus 1"); !strings.Contains(refusal, "run heddle cluster upgrade") {
		t.Errorf("a submission with GPUs gives %q", refusal)
	}
	// A leader of release 0.1.0 stores such a submission as it came.
	s.run("submit stored -count 0")
	s.jobs["stored"].Spec.LargestContainer = &heddlev1.Resources{MemoryBytes: 1 << 30, Gpus: 1}
	s.run("want stored 3")
	s.run("pass 5s")
	if held, capacity := s.run("holds stored"), s.Totals().Capacity; held != "0" || capacity.GPUs != 0 {
		t.Errorf("before the upgrade it holds %s containers of the cluster's %s", held, capacity)
	}

	s.Upgrade(state.GPUFormat, func(uint32, error) {})
	s.run("pass 1s")
	if held := s.run("holds stored"); held != "2" {
		t.Errorf("after the upgrade it holds %s containers", held)
	}
}
