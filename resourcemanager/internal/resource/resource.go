// Package resource does arithmetic on amounts of memory and CPU.
package resource

import (
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/units"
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

// Fits reports whether a is within room in both memory and CPU.
func (a Amount) Fits(room Amount) bool { return a.Memory <= room.Memory && a.CPU <= room.CPU }

// IsZero reports whether a is nothing at all.
func (a Amount) IsZero() bool { return a == Amount{} }

func (a Amount) String() string { return units.Describe(a.Proto()) }
