package peers

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"time"
)

const startTimeout = 3 * time.Minute

// A server is a child process that logs to a file.
type server struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func startServer(cmd *exec.Cmd, log string) (*server, error) {
	file, err := os.Create(log)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	cmd.Stdout, cmd.Stderr = file, file
	dieWithParent(cmd)
	s := &server{cmd: cmd, log: log, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(s.exited)
		runtime.LockOSThread() // the child's life is tied to this thread's
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	return s, <-started
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	<-s.exited
}

// await polls until ready succeeds.
func (s *server) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-s.exited:
			err = fmt.Errorf("the server ended with %v", s.cmd.ProcessState)
		case <-ctx.Done():
		}
		output, _ := os.ReadFile(s.log)
		return fmt.Errorf("%s: %w\n%s", s.log, err, tail(output))
	}
}

// awaitLog waits for the server to log a text.
func (s *server) awaitLog(ctx context.Context, text string) error {
	return s.await(ctx, func(context.Context) error {
		output, err := os.ReadFile(s.log)
		if err == nil && !bytes.Contains(output, []byte(text)) {
			return fmt.Errorf("has not logged %q", text)
		}
		return err
	})
}

// freePorts returns n distinct loopback ports that nothing listens on. They lie
// below the range that the kernel hands out, where one could be taken in the
// seconds that a JVM needs to start.
func freePorts(n int) ([]int, error) {
	var ports []int
	var err error
	for range 100 * n {
		port := 15000 + rand.IntN(15000)
		var listener net.Listener
		if listener, err = net.Listen("tcp", loopback(port)); err != nil {
			continue
		}
		defer listener.Close()
		ports = append(ports, port)
		if len(ports) == n {
			return ports, nil
		}
	}
	return nil, err
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
