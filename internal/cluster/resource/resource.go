// Package resource does arithmetic on amounts of memory, CPU and GPUs, and hands out a node's GPUs.
package resource

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// Amount is bytes of memory, thousandths of a CPU and whole GPUs. Any may be negative.
type Amount struct{ Memory, CPU, GPUs int64 }

// Of converts from the wire form, in which nil is zero.
func Of(r *heddlev1.Resources) Amount {
	return Amount{r.GetMemoryBytes(), r.GetMilliCpus(), r.GetGpus()}
}

// Proto converts to the wire form.
func (a Amount) Proto() *heddlev1.Resources {
	return &heddlev1.Resources{MemoryBytes: a.Memory, MilliCpus: a.CPU, Gpus: a.GPUs}
}

// WithGPUs returns a's memory and CPU with so many GPUs.
func (a Amount) WithGPUs(count int64) Amount { return Amount{a.Memory, a.CPU, count} }

// Plus returns a + b.
func (a Amount) Plus(b Amount) Amount {
	return Amount{a.Memory + b.Memory, a.CPU + b.CPU, a.GPUs + b.GPUs}
}

// Minus returns a - b.
func (a Amount) Minus(b Amount) Amount {
	return Amount{a.Memory - b.Memory, a.CPU - b.CPU, a.GPUs - b.GPUs}
}

// Times returns n times a.
func (a Amount) Times(n int) Amount {
	return Amount{a.Memory * int64(n), a.CPU * int64(n), a.GPUs * int64(n)}
}

// PlusAtMost returns a + n*b, or else an amount beyond any cluster's that can
// still be added to. None of them may be negative.
func (a Amount) PlusAtMost(b Amount, n int) Amount {
	const most = 1 << 60
	sum := func(x, y int64) int64 {
		if y > 0 && int64(n) > (most-x)/y {
			return most
		}
		return x + y*int64(n)
	}
	return Amount{sum(a.Memory, b.Memory), sum(a.CPU, b.CPU), sum(a.GPUs, b.GPUs)}
}

// roundingError keeps a product such as 0.07 * 100 from counting as more or less than a whole number.
const roundingError = 1e-9

// Part returns a fraction of a, to the nearest unit of memory and CPU. GPUs are
// rounded down, so that the parts of a whole never add up to more than it has.
func (a Amount) Part(fraction float64) Amount {
	return Amount{
		int64(math.Round(float64(a.Memory) * fraction)), int64(math.Round(float64(a.CPU) * fraction)),
		int64(math.Floor(float64(a.GPUs)*fraction + roundingError)),
	}
}

// PartRoundedUp is like [Amount.Part], but rounds GPUs up.
func (a Amount) PartRoundedUp(fraction float64) Amount {
	return a.Part(fraction).WithGPUs(int64(math.Ceil(float64(a.GPUs)*fraction - roundingError)))
}

// Min returns the lesser of each resource.
func (a Amount) Min(b Amount) Amount {
	return Amount{min(a.Memory, b.Memory), min(a.CPU, b.CPU), min(a.GPUs, b.GPUs)}
}

// Max returns the greater of each resource.
func (a Amount) Max(b Amount) Amount {
	return Amount{max(a.Memory, b.Memory), max(a.CPU, b.CPU), max(a.GPUs, b.GPUs)}
}

// Holds returns how many of size fit in a, up to most.
func (a Amount) Holds(size Amount, most int) int {
	if !size.Fits(a) {
		return 0
	}
	count := int64(most)
	if most > 1 && size.Memory > 0 {
		count = min(count, a.Memory/size.Memory)
	}
	if most > 1 && size.CPU > 0 {
		count = min(count, a.CPU/size.CPU)
	}
	if most > 1 && size.GPUs > 0 {
		count = min(count, a.GPUs/size.GPUs)
	}
	return int(count)
}

// Eases reports whether a has some of what keeps need from fitting in room.
func (a Amount) Eases(need, room Amount) bool {
	return a.Memory > 0 && need.Memory > room.Memory || a.CPU > 0 && need.CPU > room.CPU || a.GPUs > 0 && need.GPUs > room.GPUs
}

// Fits reports whether a is within room in every resource.
func (a Amount) Fits(room Amount) bool {
	return a.Memory <= room.Memory && a.CPU <= room.CPU && a.GPUs <= room.GPUs
}

// Compare is a total order: by GPUs, then by memory, and then by CPU.
func (a Amount) Compare(b Amount) int {
	return cmp.Or(cmp.Compare(a.GPUs, b.GPUs), cmp.Compare(a.Memory, b.Memory), cmp.Compare(a.CPU, b.CPU))
}

// Rates are how many bytes of memory count as much as one unit of each other resource.
type Rates struct{ CPU, GPU float64 }

// Rates are those at which all of a's resources count the same. A resource that a lacks counts for nothing.
func (a Amount) Rates() Rates {
	rate := func(units int64) float64 {
		if units == 0 {
			return 0
		}
		return float64(a.Memory) / float64(units)
	}
	return Rates{rate(a.CPU), rate(a.GPUs)}
}

// DominantShare is the largest of a's resources, each counted in bytes of memory.
func (a Amount) DominantShare(rates Rates) float64 {
	return max(float64(a.Memory), float64(a.CPU)*rates.CPU, float64(a.GPUs)*rates.GPU)
}

// Hash is the same in every process. It applies the finalizer of SplitMix64 to each resource in turn.
func (a Amount) Hash() (z uint64) {
	for _, part := range [...]int64{a.GPUs, a.Memory, a.CPU} {
		z += uint64(part)
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		z ^= z >> 31
	}
	return z
}

// AppendTo appends the bytes that stand for a in a container token. They must not
// change between releases, so a count of no GPUs is left out.
func (a Amount) AppendTo(data []byte) []byte {
	data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(a.Memory)), uint64(a.CPU))
	if a.GPUs != 0 {
		data = binary.AppendUvarint(data, uint64(a.GPUs))
	}
	return data
}

// IsZero reports whether a is nothing at all.
func (a Amount) IsZero() bool { return a == Amount{} }

func (a Amount) String() string { return units.Describe(a.Proto()) }
