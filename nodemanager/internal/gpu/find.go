package gpu

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/base/clip"
)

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
