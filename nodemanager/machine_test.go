package nodemanager

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/nodemanager/internal/cgroup"
)

func TestCapacityLeavesWhatIsReserved(t *testing.T) {
	memory := func() (units.Bytes, error) { return 10 * units.GiB, nil }
	for want, config := range map[string]Config{
		"8GiB and 4":             {},
		"9GiB and 2.5":           {Reserve: ReserveConfig{Memory: units.GiB, CPUs: 1500}},
		"20GiB and 3":            {Memory: 20 * units.GiB, Reserve: ReserveConfig{CPUs: units.CPU}},
		"reserve.memory is 10Gi": {Reserve: ReserveConfig{Memory: 10 * units.GiB}},
		"reserve.cpus is 4":      {Reserve: ReserveConfig{CPUs: 4 * units.CPU}},
	} {
		capacity, err := config.capacity(memory, 4*units.CPU, cgroup.Ceiling{Memory: math.MaxInt64, MilliCPUs: math.MaxInt64})
		got := fmt.Sprint(units.Bytes(capacity.GetMemoryBytes()), " and ", units.CPUs(capacity.GetMilliCpus()))
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCapacityHeedsTheCgroup(t *testing.T) {
	memory := func() (units.Bytes, error) { return 100 * units.GiB, nil }
	for want, ceiling := range map[string]cgroup.Ceiling{
		"4GiB and 1.5": {Memory: 5 << 30, MilliCPUs: 1500},
		"8GiB and 1":   {Memory: 10 << 30, MilliCPUs: 250},
		"80GiB and 4":  {Memory: 200 << 30, MilliCPUs: 16_000},
	} {
		capacity, err := Config{}.capacity(memory, 4*units.CPU, ceiling)
		if got := fmt.Sprint(units.Bytes(capacity.GetMemoryBytes()), " and ", units.CPUs(capacity.GetMilliCpus())); got != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}
