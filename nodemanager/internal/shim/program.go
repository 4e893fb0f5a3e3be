package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/base/shebang"
)

// startProgram starts the command in a session of its own.
func startProgram(spec Spec, output []*os.File) (pid int, err error) {
	// With StopWithParent, the program is killed when the thread that started it ends.
	runtime.LockOSThread()
	if err := os.Chdir(spec.WorkDir); err != nil {
		return 0, err
	}
	var path string
	if err := spec.Account.Look(func() (err error) {
		path, err = findProgram(spec)
		return err
	}); err != nil {
		return 0, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	attributes := &syscall.ProcAttr{
		Env:   spec.Environment,
		Files: []uintptr{null.Fd(), output[0].Fd(), output[1].Fd()},
		Sys:   programAttributes(spec),
	}
	attributes.Sys.Credential = spec.Account.Credential()
	if spec.Account != nil {
		syscall.Umask(0o022) // The NodeManager's is chosen for the cluster store.
	}
	if spec.Cgroup != "" {
		group, err := spec.Cgroup.Enter(attributes.Sys)
		if err != nil {
			return 0, err
		}
		defer group.Close()
	}
	// A process that was forked while the file was being fetched holds it open
	// for writing until its own exec.
	const tries = 11 // about a second in all
	retry.Until(context.Background(), retry.Doubling(time.Millisecond, time.Second), tries, func() bool {
		pid, err = syscall.ForkExec(path, spec.Command, attributes)
		return !errors.Is(err, syscall.ETXTBSY)
	})
	if err != nil {
		return 0, spec.Account.Look(func() error { return explainExec(path, err) })
	}
	return pid, nil
}

// findProgram looks for a bare name on the container's PATH, and then among its files.
func findProgram(spec Spec) (string, error) {
	name := cmp.Or(spec.Program, spec.Command[0])
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, variable := range spec.Environment {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			_ = os.Setenv("PATH", path)
		}
	}
	if path, err := exec.LookPath(name); err == nil || errors.Is(err, exec.ErrDot) {
		return path, nil
	}
	if _, err := os.Stat(name); err == nil {
		return "./" + name, nil
	}
	return "", fmt.Errorf("it is neither a shipped file nor on the PATH (%s)", os.Getenv("PATH"))
}

// explainExec names the cause where the kernel's word for it misleads.
func explainExec(path string, err error) error {
	if info, statErr := os.Stat(path); statErr != nil || !info.Mode().IsRegular() {
		return err
	}
	if errors.Is(err, syscall.ENOEXEC) {
		return fmt.Errorf("it is not a program for %s/%s, and does not start with a #! line", runtime.GOOS, runtime.GOARCH)
	}
	if !errors.Is(err, syscall.ENOENT) {
		return err
	}
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	// The kernel does not look for env's argument, so that is never the cause here.
	if fault := shebang.Read(path).Fault(exists, func(string) bool { return true }); fault != "" {
		return errors.New("its #! line " + fault)
	}
	return errors.New("it needs a dynamic loader that this node does not have")
}

// failedStart blames the node for a shortage, and otherwise the launch.
func failedStart(spec Spec, err error) Outcome {
	outcome := lost("cannot run %q: %v", spec.Command[0], err)
	errno, _ := errors.AsType[syscall.Errno](err)
	if !slices.Contains([]syscall.Errno{syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.EIO, syscall.ETXTBSY}, errno) {
		outcome.Cause, outcome.Code = heddlev1.ExitCause_EXIT_CAUSE_BAD_LAUNCH, 127
	}
	return outcome
}
