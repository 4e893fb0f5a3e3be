//go:build integration && linux

// Package cgroups tests isolation on a real kernel. The test binary boots itself
// as the only program of a virtual machine, so the host's groups are never touched.
package cgroups

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/test/internal/peers"
)

const (
	self = "/init"
	// guestVariable comes from the kernel's command line, and selects the tests.
	guestVariable = "HEDDLE_GUEST_RUN"
	passed        = "the guest's tests passed"
)

func inGuest() bool { return os.Args[0] == self && os.Getenv(guestVariable) != "" }

func TestMain(m *testing.M) {
	nodemanager.Init()
	switch {
	case inGuest() && os.Getpid() == 1:
		beInit()
	case os.Args[0] == self && len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-"):
		perform(os.Args[1], os.Args[2:])
	default:
		os.Exit(m.Run())
	}
}

func TestOnARealKernel(t *testing.T) {
	if inGuest() {
		runScenarios(t)
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	kernel, err := peers.InstallKernel(ctx)
	must(t, err)
	dir := t.TempDir()
	binary, archive, disk := filepath.Join(dir, "init"), filepath.Join(dir, "initramfs"), filepath.Join(dir, "disk")
	build := exec.CommandContext(ctx, "go", "test", "-c", "-tags", "integration", "-ldflags", "-s -w", "-o", binary, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH=amd64")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the guest: %v\n%s", err, output)
	}
	program, err := os.ReadFile(binary)
	must(t, err, os.WriteFile(archive, initramfs(program), 0o600), os.WriteFile(disk, nil, 0o600), os.Truncate(disk, diskSize))

	// Emulation is slower than KVM, but works the same on every host.
	output, err := exec.CommandContext(ctx, "qemu-system-x86_64",
		"-accel", "tcg", "-cpu", "qemu64", "-smp", "1", "-m", "1024", "-nic", "none",
		"-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
		"-drive", "if=none,id=disk,format=raw,file="+disk, "-device", "nvme,serial=disk,drive=disk",
		"-kernel", kernel, "-initrd", archive,
		"-append", fmt.Sprintf("console=ttyS0 loglevel=1 panic=-1 mitigations=off %s=/%s", guestVariable, selectedScenarios()),
	).CombinedOutput()
	t.Logf("the guest's console:\n%s", bytes.ReplaceAll(output, []byte("\r"), nil))
	if err != nil || !bytes.Contains(output, []byte(passed)) {
		t.Fatalf("the guest's tests did not pass (qemu-system-x86_64: %v)", err)
	}
}

func selectedScenarios() string {
	_, pattern, _ := strings.Cut(flag.Lookup("test.run").Value.String(), "/")
	return pattern
}

// initramfs is a cpio archive, in the "newc" form, that holds program as /init.
func initramfs(program []byte) []byte {
	var archive []byte
	add := func(name string, mode int, content []byte) {
		// Inode, mode, owner, group, links, time, size, four device numbers, the name's size, checksum.
		archive = append(archive, "070701"...)
		for _, field := range []int{0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0} {
			archive = fmt.Appendf(archive, "%08x", field)
		}
		for _, part := range [][]byte{[]byte(name + "\x00"), content} {
			archive = append(archive, part...)
			archive = append(archive, make([]byte, -len(archive)&3)...)
		}
	}
	add("init", syscall.S_IFREG|0o755, program)
	add("TRAILER!!!", 0, nil)
	return archive
}

// beInit readies the guest, runs the tests in a child while it reaps orphans, and powers off.
func beInit() {
	defer func() { _ = unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF) }()
	err := errors.Join(os.Chmod("/", 0o755), raiseLoopback(),
		mount("proc", "/proc", ""), mount("sysfs", "/sys", ""), mount("devtmpfs",
			"/dev", ""), mount("tmpfs", "/tmp", ""), mount("cgroup2", cgroups, ""))
	tests := exec.Command(self, "-test.v", "-test.timeout=8m", "-test.run="+os.Getenv(guestVariable))
	tests.Stdout, tests.Stderr = os.Stdout, os.Stdout
	if err := errors.Join(err, tests.Start()); err != nil {
		fmt.Println(err)
		return
	}
	var status syscall.WaitStatus
	for pid := 0; pid != tests.Process.Pid; {
		pid, _ = syscall.Wait4(-1, &status, 0, nil)
	}
	if status == 0 {
		fmt.Println(passed)
	}
	_ = unix.IoctlSetInt(1, unix.TCSBRK, 1) // It waits for the console to drain.
}

func mount(kind, dir, options string) error {
	return errors.Join(os.MkdirAll(dir, 0o755), syscall.Mount(kind, dir, kind, 0, options))
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}
