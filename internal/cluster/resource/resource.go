// Package resource does arithmetic on amounts of memory and CPU.
package resource

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// Amount is bytes of memory and thousandths of a CPU. Either may be negative.
type Amount struct{ Memory, CPU int64 }

// Of converts from the wire form, in which nil is zero.
func Of(r *heddlev1.Resources) Amount { return Amount{r.GetMemoryBytes(), r.GetMilliCpus()} }

// Proto converts to the wire form.
func (a Amount) Proto() *heddlev1.Resources {
	return &heddlev1.Resources{MemoryBytes: a.Memory, MilliCpus: a.CPU}
}

// Plus returns a + b.
func (a Amount) Plus(b Amount) Amount { return Amount{a.Memory + b.Memory, a.CPU + b.CPU} }

// Minus returns a - b.
func (a Amount) Minus(b Amount) Amount { return Amount{a.Memory - b.Memory, a.CPU - b.CPU} }

// Times returns n times a.
func (a Amount) Times(n int) Amount { return Amount{a.Memory * int64(n), a.CPU * int64(n)} }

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
	return Amount{sum(a.Memory, b.Memory), sum(a.CPU, b.CPU)}
}

// Part returns a fraction of a, to the nearest unit.
func (a Amount) Part(fraction float64) Amount {
	return Amount{int64(math.Round(float64(a.Memory) * fraction)), int64(math.Round(float64(a.CPU) * fraction))}
}

// Min returns the lesser memory and the lesser CPU.
func (a Amount) Min(b Amount) Amount { return Amount{min(a.Memory, b.Memory), min(a.CPU, b.CPU)} }

// Max returns the greater memory and the greater CPU.
func (a Amount) Max(b Amount) Amount { return Amount{max(a.Memory, b.Memory), max(a.CPU, b.CPU)} }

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
	return int(count)
}

// Eases reports whether a has some of what keeps need from fitting in room.
func (a Amount) Eases(need, room Amount) bool {
	return a.Memory > 0 && need.Memory > room.Memory || a.CPU > 0 && need.CPU > room.CPU
}

// Fits reports whether a is within room in both memory and CPU.
func (a Amount) Fits(room Amount) bool { return a.Memory <= room.Memory && a.CPU <= room.CPU }

// Compare is a total order: by memory, and then by CPU.
func (a Amount) Compare(b Amount) int {
	return cmp.Or(cmp.Compare(a.Memory, b.Memory), cmp.Compare(a.CPU, b.CPU))
}

// DominantShare is the largest of a's resources, each counted in bytes of memory.
func (a Amount) DominantShare(bytesPerCPU float64) float64 {
	return max(float64(a.Memory), float64(a.CPU)*bytesPerCPU)
}

// Hash is the same in every process. It applies the finalizer of SplitMix64 to each resource in turn.
func (a Amount) Hash() (z uint64) {
	for _, part := range [...]int64{a.Memory, a.CPU} {
		z += uint64(part)
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		z ^= z >> 31
	}
	return z
}

// AppendTo appends the bytes that stand for a in a container token. They must not change between releases.
func (a Amount) AppendTo(data []byte) []byte {
	return binary.AppendUvarint(binary.AppendUvarint(data, uint64(a.Memory)), uint64(a.CPU))
}

// IsZero reports whether a is nothing at all.
func (a Amount) IsZero() bool { return a == Amount{} }

func (a Amount) String() string { return units.Describe(a.Proto()) }
