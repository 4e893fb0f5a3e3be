// Package units reads and prints amounts of memory, CPU and GPUs, the same way
// in flags, config files and messages.
package units

import (
	"fmt"
	"math"
	"strconv"

	gounits "github.com/docker/go-units"

	"github.com/heddle/heddle/api/heddlev1"
)

// Bytes is a size. It is a flag value and a YAML scalar.
type Bytes int64

// Sizes.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// ParseBytes reads a size such as 512MiB or 1.5G. All units are binary. A bare
// number is refused, since Hadoop would read it as MiB and others as bytes.
func ParseBytes(text string) (Bytes, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil && text != "0" {
		return 0, fmt.Errorf("size %q needs a unit, as in %sMiB", text, text)
	}
	size, err := gounits.RAMInBytes(text)
	if err != nil || size < 0 || size == math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size such as 512MiB or 2GiB", text)
	}
	return Bytes(size), nil
}

// String rounds the size to four digits.
func (b Bytes) String() string { return gounits.BytesSize(float64(b)) }

// Set implements pflag.Value.
func (b *Bytes) Set(text string) (err error) {
	*b, err = ParseBytes(text)
	return err
}

// Type implements pflag.Value.
func (*Bytes) Type() string { return "size" }

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Bytes) UnmarshalText(text []byte) error { return b.Set(string(text)) }

// MarshalText writes the size exactly.
func (b Bytes) MarshalText() ([]byte, error) {
	if parsed, err := ParseBytes(b.String()); err == nil && parsed == b {
		return []byte(b.String()), nil
	}
	return fmt.Appendf(nil, "%dB", int64(b)), nil
}

// CPUs is an amount of CPU in thousandths. It is a flag value and a YAML scalar.
type CPUs int64

// CPU is one whole processor.
const CPU CPUs = 1000

const maxCPUs = 1_000_000

// ParseCPUs reads a number of CPUs such as 2 or 0.5.
func ParseCPUs(text string) (CPUs, error) {
	count, err := strconv.ParseFloat(text, 64)
	if inRange := count == 0 || count >= 0.001 && count <= maxCPUs; err != nil || !inRange {
		return 0, fmt.Errorf("%q is not a number of CPUs such as 2 or 0.5", text)
	}
	return CPUs(math.Round(count * float64(CPU))), nil
}

func (c CPUs) String() string {
	return strconv.FormatFloat(float64(c)/float64(CPU), 'f', -1, 64)
}

// Set implements pflag.Value.
func (c *CPUs) Set(text string) (err error) {
	*c, err = ParseCPUs(text)
	return err
}

// Type implements pflag.Value.
func (*CPUs) Type() string { return "cpus" }

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *CPUs) UnmarshalText(text []byte) error { return c.Set(string(text)) }

// MarshalText implements encoding.TextMarshaler.
func (c CPUs) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// Resources pairs memory with CPU.
func Resources(memory Bytes, cpus CPUs) *heddlev1.Resources {
	return &heddlev1.Resources{MemoryBytes: int64(memory), MilliCpus: int64(cpus)}
}

// GPUs is a number of whole devices. It is a flag value and a YAML scalar.
type GPUs int64

// MaxGPUs is the most that one node or container may have.
const MaxGPUs GPUs = 256

// ParseGPUs reads a number of GPUs.
func ParseGPUs(text string) (GPUs, error) {
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil || count < 0 || GPUs(count) > MaxGPUs {
		return 0, fmt.Errorf("%q is not a whole number of GPUs from 0 to %d", text, MaxGPUs)
	}
	return GPUs(count), nil
}

func (g GPUs) String() string { return strconv.FormatInt(int64(g), 10) }

// Set implements pflag.Value.
func (g *GPUs) Set(text string) (err error) {
	*g, err = ParseGPUs(text)
	return err
}

// Type implements pflag.Value.
func (*GPUs) Type() string { return "count" }

// UnmarshalText implements encoding.TextUnmarshaler.
func (g *GPUs) UnmarshalText(text []byte) error { return g.Set(string(text)) }

// Describe gives resources in words, as in "512MiB and 1 CPU" or "8GiB, 2 CPUs and 1 GPU".
func Describe(r *heddlev1.Resources) string {
	memory, cpus := Bytes(r.GetMemoryBytes()), counted(CPUs(r.GetMilliCpus()), "CPU")
	if r.GetGpus() == 0 {
		return fmt.Sprintf("%s and %s", memory, cpus)
	}
	return fmt.Sprintf("%s, %s and %s", memory, cpus, counted(GPUs(r.GetGpus()), "GPU"))
}

func counted(number fmt.Stringer, noun string) string {
	if number.String() == "1" {
		return "1 " + noun
	}
	return number.String() + " " + noun + "s"
}

// Hours writes a number of seconds as hours: to three digits, and with all of those before the point.
func Hours(seconds float64) string {
	const mostDecimals = 6
	if seconds <= 0 {
		return "0"
	}
	hours := seconds / 3600
	return strconv.FormatFloat(hours, 'f', min(max(2-int(math.Floor(math.Log10(hours))), 0), mostDecimals), 64)
}

// DescribeGranted words what was granted over time. It is empty for nothing.
func DescribeGranted(u *heddlev1.Usage) string {
	return describeHours(u.GetMemoryByteMillis(), u.GetCpuMicros(), u.GetGpuMillis())
}

// DescribeUsed words what nodes saw used. It is empty for nothing.
func DescribeUsed(u *heddlev1.Usage) string {
	return describeHours(u.GetUsedMemoryByteMillis(), u.GetUsedCpuMicros(), 0)
}

func describeHours(memoryByteMillis, cpuMicros, gpuMillis float64) string {
	if memoryByteMillis+cpuMicros+gpuMillis == 0 {
		return ""
	}
	text := fmt.Sprintf("%s GiB-hours, %s CPU-hours", Hours(memoryByteMillis/1e3/float64(GiB)), Hours(cpuMicros/1e6))
	if gpuMillis > 0 {
		text += fmt.Sprintf(", %s GPU-hours", Hours(gpuMillis/1e3))
	}
	return text
}
