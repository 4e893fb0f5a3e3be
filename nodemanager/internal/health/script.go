package health

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/base/clip"
)

const maxScriptProblem = 1 << 10

// runScript returns what is wrong with the node, if anything. As in Hadoop, the
// script's exit status does not count.
func runScript(ctx context.Context, path string, timeout time.Duration) string {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	output, sink := io.Pipe()
	found := make(chan string)
	go func() { found <- firstError(output) }()

	command := exec.CommandContext(ctx, path)
	command.Stdout = sink
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	err := command.Run()
	sink.Close()
	line := <-found
	_, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case line != "":
		return "the health script says: " + clip.Text(line, maxScriptProblem)
	case err != nil && ctx.Err() != nil:
		return fmt.Sprintf("the health script %s ran for over %v (health.scriptTimeout)", path, timeout)
	case err != nil && !ran && !errors.Is(err, exec.ErrWaitDelay):
		return fmt.Sprintf("the health script cannot run: %v", err)
	}
	return ""
}

// firstError reads all of output in bounded memory.
func firstError(output io.Reader) (found string) {
	lines := bufio.NewReader(output)
	for midLine := false; ; {
		piece, more, err := lines.ReadLine()
		if err != nil {
			return found
		}
		if found == "" && !midLine && strings.HasPrefix(string(piece), "ERROR") {
			found = string(piece)
		}
		midLine = more
	}
}
