//go:build integration && linux

package cgroups

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/heddle/heddle/nodemanager"
)

const (
	diskDevice = "/dev/nvme0n1"
	diskSize   = 192 << 20
)

// perform is every other program of the guest, which has no shell.
func perform(role string, args []string) {
	var err error
	switch role {
	case "node":
		var config nodemanager.Config
		if config, err = nodemanager.LoadConfig(args[0]); err == nil {
			err = nodemanager.Run(context.Background(), config)
		}
	case "wait":
		err = announce(args[0])
		awaitFile(args[0] + ".go")
	case "spin":
		go func() {
			for err := announce(args[0]); err == nil; {
				_ = os.Getpid()
			}
		}()
		awaitFile(args[0] + ".go")
	case "detach":
		child := exec.Command(self, args...)
		child.Env, child.SysProcAttr = []string{}, &syscall.SysProcAttr{Setsid: true}
		if err = child.Start(); err == nil {
			awaitFile("/never")
		}
	case "orphan":
		// Its grandchild has no living parent, no mark and a session of its own.
		child := exec.Command(self, append([]string{"detach"}, args...)...)
		if err = child.Start(); err == nil {
			awaitFile(args[len(args)-1])
			_ = child.Process.Kill()
			_ = child.Wait()
			err = announce(args[len(args)-1] + ".orphaned")
			awaitFile("/never")
		}
	case "touch":
		memory := make([]byte, 200<<20)
		for i := 0; i < len(memory); i += 4096 {
			memory[i] = 1
		}
	case "read-disk":
		var disk *os.File
		if disk, err = os.Open(diskDevice); err == nil {
			_, err = io.CopyN(io.Discard, disk, diskSize)
		}
	case "fork":
		// Children that are never reaped keep their places, and cost nothing.
		for err == nil {
			pid, _, errno := syscall.RawSyscall6(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0, 0, 0, 0)
			if errno != 0 {
				err = errno
			} else if pid == 0 {
				_, _, _ = syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 0, 0, 0)
			}
		}
	case "open-devices":
		err = openDevices(args[0], args[1:])
	case "fill":
		err = fill(args[0])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(3)
	}
}

// announce makes a file that holds the process's number, its parent's and its container's context.
func announce(path string) error {
	if err := os.WriteFile(path+".new", fmt.Appendf(nil, "%d %d %s",
		os.Getpid(), os.Getppid(), os.Getenv("HEDDLE_CONTAINER")), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// openDevices tries to open each file, once path.go exists. It fails with what it
// was told of its GPUs and what came of each try, so that its exit has them.
func openDevices(path string, files []string) error {
	if err := announce(path); err != nil {
		return err
	}
	awaitFile(path + ".go")
	report := fmt.Sprintf("told %q", os.Getenv("CUDA_VISIBLE_DEVICES"))
	for _, name := range files {
		switch file, err := os.Open(name); {
		case err == nil:
			report += ", opened"
			file.Close()
		case errors.Is(err, syscall.EPERM):
			report += ", refused"
		default:
			return err
		}
	}
	return errors.New(report)
}

func awaitFile(path string) {
	for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
		time.Sleep(50 * time.Millisecond)
	}
}

// fill writes until the disk is full, or with "nearly" until 1MiB is left, and then waits.
func fill(how string) error {
	file, err := os.OpenFile(filepath.Join(os.TempDir(), "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	for err == nil {
		var space syscall.Statfs_t
		if err = syscall.Statfs(".", &space); how == "nearly" && int64(space.Bavail)*space.Bsize <= 1<<20 {
			awaitFile("/never")
		}
		if err == nil {
			_, err = file.Write(make([]byte, 64<<10))
		}
	}
	return err
}
