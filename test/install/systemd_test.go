//go:build integration && systemd && linux && amd64

package install

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

func init() { needed = append(needed, peers.InstallKernel) }

// A virtual machine keeps systemd from the host's cgroups.
func TestTheUnitsRunUnderSystemd(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	kernel, err := peers.InstallKernel(ctx)
	check(t, err)
	disk := filepath.Join(t.TempDir(), "disk")
	check(t, shell(t, `test/install/testdata/make-guest "$@"`, released(t, packageName),
		filepath.Join(harness.Root(t), "test/install/testdata/under-systemd"), disk))
	console, err := exec.CommandContext(ctx, "qemu-system-x86_64",
		"-accel", "tcg", "-cpu", "qemu64", "-m", "1536", "-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
		"-drive", "if=none,id=disk,format=raw,file="+disk, "-device", "nvme,serial=disk,drive=disk", "-kernel", kernel,
		"-append", "console=ttyS0 loglevel=1 panic=-1 mitigations=off root=/dev/nvme0n1 rootwait rw init=/lib/systemd/systemd "+
			"systemd.unit=script.service systemd.log_target=console",
	).CombinedOutput()
	t.Logf("the guest's console:\n%s", strings.ReplaceAll(string(console), "\r", ""))
	if err != nil || !strings.Contains(string(console), "the units have passed") {
		t.Fatalf("the guest's script did not pass (qemu-system-x86_64: %v)", err)
	}
}
