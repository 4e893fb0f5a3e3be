package peers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// InstallKernel returns Debian's Linux kernel for x86-64 virtual machines. The
// package is only unpacked, so the machine's own kernel and boot loader are untouched.
func InstallKernel(ctx context.Context) (image string, err error) {
	const current = "linux-image-cloud-amd64"
	dir, err := install(ctx, current, func(dir string) error {
		depends, err := exec.CommandContext(ctx, "apt-cache", "depends", current).Output()
		if err != nil {
			return fmt.Errorf("ask apt-cache for %s: %w", current, err)
		}
		name := regexp.MustCompile(`Depends: (linux-image-\S+)`).FindSubmatch(depends)
		if name == nil {
			return fmt.Errorf("apt-cache names no kernel: %s", depends)
		}
		if err := os.Mkdir(dir, 0o777); err != nil {
			return err
		}
		unpack := exec.CommandContext(ctx, "sh", "-ec", `apt-get download -qq "$1"
			dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards './boot/vmlinuz-*' > vmlinuz
			rm ./*.deb`, "sh", string(name[1]))
		unpack.Dir = dir
		return run(unpack)
	})
	return filepath.Join(dir, "vmlinuz"), err
}
