package nodemanager

import (
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/base/units"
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
		capacity, err := config.capacity(memory, 4*units.CPU)
		got := fmt.Sprint(units.Bytes(capacity.GetMemoryBytes()), " and ", units.CPUs(capacity.GetMilliCpus()))
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
