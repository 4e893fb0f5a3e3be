package harness

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

// exitPatience is how long a process that has been told to end may take.
const exitPatience = 20 * time.Second

// A Process is one that stems from a sandbox.
type Process struct {
	Pid int
	// Command is its command line, and Dir its working directory.
	Command, Dir string
	// Role is [mrpb.RoleMaster] or [mrpb.RoleWorker] for a job's own executable in a container.
	Role string
}

// Signal signals the process, unless it has ended.
func (p Process) Signal(signal syscall.Signal) { _ = syscall.Kill(p.Pid, signal) }

// Processes finds the live processes that work in the sandbox or name a file in
// it. The folder is the test's alone, so all of them descend from the test.
func (s *Sandbox) Processes() []Process {
	s.T.Helper()
	pids, err := process.Pids()
	s.must(err)
	var found []Process
	for _, pid := range pids {
		// Errors mean that it has ended, or is another user's.
		candidate := &process.Process{Pid: pid}
		dir, _ := candidate.Cwd()
		command, _ := candidate.Cmdline()
		if int(pid) == os.Getpid() || !strings.HasPrefix(dir+"/", s.Dir+"/") && !strings.Contains(command, s.Dir+"/") {
			continue
		}
		own := Process{Pid: int(pid), Command: command, Dir: dir}
		if strings.HasSuffix(command, mrpb.BinaryFile) {
			environment, _ := candidate.Environ()
			for _, role := range []string{mrpb.RoleMaster, mrpb.RoleWorker} {
				if slices.Contains(environment, mrpb.RoleVariable+"="+role) {
					own.Role = role
				}
			}
		}
		found = append(found, own)
	}
	return found
}

// InRole returns the sandbox's ApplicationMasters or its workers.
func (s *Sandbox) InRole(role string) []Process {
	s.T.Helper()
	return slices.DeleteFunc(s.Processes(), func(p Process) bool { return p.Role != role })
}

// AwaitNoProcesses fails the test if any process stays in the sandbox, and kills it.
func (s *Sandbox) AwaitNoProcesses() {
	s.T.Helper()
	if eventually(exitPatience, func() bool { return len(s.Processes()) == 0 }) {
		return
	}
	for _, p := range s.Processes() {
		s.T.Errorf("process %d is left behind in %s: %s", p.Pid, p.Dir, p.Command)
		p.Signal(syscall.SIGKILL)
	}
}
