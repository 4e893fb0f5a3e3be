// Package gpu finds a machine's NVIDIA devices, and says which of them a container may not open.
package gpu

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/nodemanager/internal/cgroup"
)

const filePrefix = "nvidia"

var number = lazy.Regexp(`^[0-9]+$`)

// IsNumber reports whether a device is named by its number, and not by its UUID.
func IsNumber(name string) bool { return number().MatchString(name) }

// MayOverlap reports whether two names may stand for the same hardware. Only the driver can
// match a number, a GPU's UUID and a MIG instance's, and CUDA takes the start of a UUID for the whole.
func MayOverlap(a, b string) bool {
	if IsNumber(a) || IsNumber(b) {
		return a == b || IsNumber(a) != IsNumber(b)
	}
	return strings.HasPrefix(a, "MIG-") != strings.HasPrefix(b, "MIG-") || strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

// Visible returns the devices that a value of CUDA_VISIBLE_DEVICES names. As for
// CUDA, the list ends before the first entry that cannot be a device, such as -1.
func Visible(value string) []string {
	names := []string{}
	for name := range strings.SplitSeq(value, ",") {
		name = strings.TrimSpace(name)
		if !IsNumber(name) && !strings.HasPrefix(name, "GPU-") && !strings.HasPrefix(name, "MIG-") || slices.Contains(names, name) {
			break
		}
		names = append(names, name)
	}
	return names
}

// A Set is the GPUs that a node offers. The zero value has none.
type Set struct {
	// Names are what containers find in CUDA_VISIBLE_DEVICES.
	Names []string

	// files has every GPU of the machine by its number, if the kernel is to refuse them.
	files   map[string]cgroup.Device
	numbers map[string]string // By name.
}

// Enforced returns the set of the named devices, whose files are in dir, for a
// node on which the kernel refuses a container all but its own.
//
// CUDA numbers only the devices that it can open, so to a container that has
// nvidia1 alone, that is device 0 and there is no device 1. A number is therefore
// replaced by the UUID that the driver has for it.
func Enforced(names []string, found []Device, dir string) (Set, error) {
	files, err := deviceFiles(dir)
	if err != nil {
		return Set{}, err
	}
	set := Set{files: files, numbers: map[string]string{}}
	for _, name := range names {
		device := Device{UUID: name, Number: name}
		if at := slices.IndexFunc(found, func(d Device) bool { return d.UUID == name || d.Number == name }); at >= 0 {
			device = found[at]
		}
		switch _, exists := files[device.Number]; {
		case !IsNumber(device.Number):
			return Set{}, fmt.Errorf("%q is neither the number of a file in %s nor the UUID of a GPU that nvidia-smi lists", name, dir)
		case !exists:
			return Set{}, fmt.Errorf("GPU %s has no device file %s", name, filepath.Join(dir, filePrefix+device.Number))
		case slices.Contains(set.Names, device.UUID):
			return Set{}, fmt.Errorf("GPU %s is listed twice, by number and by UUID", name)
		}
		set.Names, set.numbers[device.UUID] = append(set.Names, device.UUID), device.Number
	}
	return set, nil
}

// deviceFiles leaves out the driver's other files, such as nvidiactl, which every CUDA program needs.
func deviceFiles(dir string) (map[string]cgroup.Device, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	files := map[string]cgroup.Device{}
	for _, entry := range entries {
		suffix, ok := strings.CutPrefix(entry.Name(), filePrefix)
		if !ok || !IsNumber(suffix) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		var stat unix.Stat_t
		if err := unix.Stat(path, &stat); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if stat.Mode&unix.S_IFMT != unix.S_IFCHR {
			return nil, fmt.Errorf("%s is not a character device", path)
		}
		id := uint64(stat.Rdev) //nolint:unconvert // It is narrower on macOS.
		files[suffix] = cgroup.Device{Major: unix.Major(id), Minor: unix.Minor(id)}
	}
	return files, nil
}

// Denied returns the devices to refuse to a container that holds the named ones.
// Those that the node does not offer are refused to all.
func (s Set) Denied(held []string) (denied []cgroup.Device) {
	for _, n := range slices.Sorted(maps.Keys(s.files)) {
		if !slices.ContainsFunc(held, func(name string) bool { return s.numbers[name] == n }) {
			denied = append(denied, s.files[n])
		}
	}
	return denied
}

// findTimeout is long because the driver may have to start each device first.
const findTimeout = 2 * time.Minute

// A Device is a GPU as the driver reports it.
type Device struct {
	UUID string `xml:"uuid"`
	// Number is the N of its file /dev/nvidiaN. It is "N/A" where there is no such file.
	Number string `xml:"minor_number"`
}

// Find asks nvidia-smi for the machine's GPUs. A machine without that program has none.
//
// The driver's files in /proc would not do: running the program is what makes the
// device files on a machine that has not used them since it started.
func Find(ctx context.Context) ([]Device, error) {
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "nvidia-smi", "-q", "-x")
	command.WaitDelay = time.Second
	output, err := command.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	}
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, clip.Text(strings.TrimSpace(string(output)+string(failed.Stderr)), 1<<10))
	}
	if err != nil {
		return nil, fmt.Errorf("nvidia-smi: %w", err)
	}
	var report struct {
		XMLName xml.Name `xml:"nvidia_smi_log"`
		Devices []Device `xml:"gpu"`
	}
	if err := xml.Unmarshal(output, &report); err != nil {
		return nil, fmt.Errorf("read the output of nvidia-smi: %w", err)
	}
	for _, device := range report.Devices {
		if !strings.HasPrefix(device.UUID, "GPU-") {
			return nil, fmt.Errorf("nvidia-smi gives %.80q as the UUID of a GPU", device.UUID)
		}
	}
	return report.Devices, nil
}
