package nodemanager_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/nodemanager/internal/trackertest"
	"github.com/heddle/heddle/nodemanager/yarn"
)

const (
	nodeName = "node-1"
	appA     = "application_1_0001"
	appB     = "application_1_0002"
	patience = 60 * time.Second
)

// TestMain also serves as a NodeManager that can be killed, and as programs for containers.
func TestMain(m *testing.M) {
	nodemanager.Init()
	yarn.Init()
	switch role := append(os.Args, "", "")[1:]; role[0] {
	case "node", "embedded-node":
		config, err := nodemanager.LoadConfig(role[1])
		config.Embedded, config.OpenYARN = role[0] != "node", yarn.Open
		if err == nil {
			err = nodemanager.Run(context.Background(), config)
		}
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	case "many-threads":
		runAmongThreads(os.Args[2:])
	case "touch", "reserve", "map-file":
		holdMemory(role[0], role[1])
	}
	os.Exit(m.Run())
}

// runAmongThreads starts as many threads as a JVM has, and then a command.
func runAmongThreads(command []string) {
	for range 200 {
		go func() {
			runtime.LockOSThread()
			time.Sleep(patience)
		}()
	}
	time.Sleep(200 * time.Millisecond) // For the shim to look while there is no child.
	fmt.Println(exec.Command(command[0], command[1:]...).Run())
	syscall.Exit(0)
}

// holdMemory takes 256MiB of address space, then says so and waits for a file.
func holdMemory(how, until string) {
	const size = 256 << 20
	fd, flags, protection := -1, syscall.MAP_PRIVATE|syscall.MAP_ANON, syscall.PROT_READ|syscall.PROT_WRITE
	if how == "map-file" {
		file, _ := os.Create("mapped")
		_ = file.Truncate(size)
		defer file.Close()
		fd, flags, protection = int(file.Fd()), syscall.MAP_SHARED, syscall.PROT_READ
	}
	memory, err := syscall.Mmap(fd, 0, size, protection, flags)
	if err != nil {
		panic(err)
	}
	sum := 0
	for i := 0; i < size && how != "reserve"; i += 4096 {
		sum += int(memory[i])
		if how == "touch" {
			memory[i] = 1
		}
	}
	fmt.Println("holding", sum)
	for _, err := os.Stat(until); err != nil; _, err = os.Stat(until) {
		time.Sleep(10 * time.Millisecond)
	}
	syscall.Exit(0)
}

// A rig is one real node under a leader whose orders the test gives.
type rig struct {
	testing.TB
	*trackertest.Leader
	ca     identitytest.Cluster
	dir    string
	config nodemanager.Config
	hello  *heddlev1.NodeHello
	// stop ends the node's current run.
	stop func()
}

func newRig(t testing.TB) *rig {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	r := &rig{TB: t, ca: identitytest.New(t), dir: t.TempDir(), stop: func() {}}
	r.must(os.Mkdir(r.path("store"), 0o700))
	r.Leader = trackertest.Start(t, r.ca, nodeName)
	r.config = nodemanager.Config{
		ResourceManagers: []string{r.Address},
		Credentials:      r.ca.File(identity.Identity{Role: identity.Node, Name: nodeName}),
		Store:            r.path("store"), StateDir: r.path("state"), WorkDirs: []string{r.path("disk-1")},
		Isolation: "watch", Users: nodemanager.UsersConfig{RunAs: "self"},
		Listen: "127.0.0.1:0", Memory: 4 * units.GiB, CPUs: 4 * units.CPU,
		Health: nodemanager.HealthConfig{MinFree: units.MiB},
	}
	t.Cleanup(func() {
		r.stop()
		r.must(nodemanager.StopContainers(r.config))
	})
	return r
}

func startRig(t testing.TB) *rig {
	r := newRig(t)
	r.run()
	r.join()
	return r
}

func (r *rig) path(names ...string) string {
	return filepath.Join(append([]string{r.dir}, names...)...)
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// run starts the node in this process.
func (r *rig) run() {
	config := r.config
	config.OpenYARN = yarn.Open
	config.Logger = slog.New(slog.NewTextHandler(r.Output(), nil))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := nodemanager.Run(ctx, config); err != nil {
			r.Errorf("Run: %v", err)
		}
	})
	r.stop = func() { cancel(); running.Wait() }
}

// spawn starts the node in a process of its own, which stop kills outright.
func (r *rig) spawn(role string) {
	r.must(configfile.Save(r.path("config.yaml"), r.config))
	command := exec.Command(r.self(), role, r.path("config.yaml"))
	command.Stderr = r.Output()
	r.must(command.Start())
	r.stop = func() { _, _ = command.Process.Kill(), command.Wait() }
}

func (r *rig) self() string {
	path, err := os.Executable()
	r.must(err)
	return path
}

// join welcomes the node's next stream with the containers given and their applications.
func (r *rig) join(grants ...*heddlev1.Container) {
	r.Helper()
	r.hello = r.Accept()
	r.Welcome(grants...)
}

func (r *rig) dial(as identity.Identity) heddlev1.NodeServiceClient {
	conn, err := rpc.Dial(r.hello.GetAddress(), r.ca.Credentials(as), identity.Node)
	r.must(err)
	r.Cleanup(func() { conn.Close() })
	return heddlev1.NewNodeServiceClient(conn)
}

func (r *rig) as(application string) heddlev1.NodeServiceClient {
	return r.dial(identity.Identity{Role: identity.Application, Name: application, Attempt: 1})
}

func (r *rig) start(grant *heddlev1.Container, launch *heddlev1.Launch) error {
	_, err := r.as(grant.GetApplicationId()).StartContainer(r.Context(),
		&heddlev1.StartContainerRequest{Token: r.Token(grant), Launch: launch})
	return err
}

// launch grants appA a container and starts it as its ApplicationMaster would.
func (r *rig) launch(launch *heddlev1.Launch) *heddlev1.Container {
	r.Helper()
	grant := r.Grant(appA, units.GiB)
	r.Assign(grant)
	r.must(r.start(grant, launch))
	return grant
}

// sh runs a script in which $T is the test's directory, $SELF the test's binary,
// $SERVED the served files, and "await NAME" waits for a file in $T.
func (r *rig) sh(script string, files ...*heddlev1.File) *heddlev1.Launch {
	const prelude = `SERVED=../../served; await() { until [ -e "$T/$1" ]; do sleep 0.02; done; }; `
	return &heddlev1.Launch{
		Command: []string{"sh", "-c", prelude + script}, Files: files,
		Environment: map[string]string{"T": r.dir, "SELF": r.self()},
	}
}

func (r *rig) touch(name string) { r.must(os.WriteFile(r.path(name), nil, 0o600)) }

func (r *rig) wantExit(grant *heddlev1.Container, cause heddlev1.ExitCause, code int32, words ...string) *heddlev1.Exit {
	r.Helper()
	exit := r.Exit(grant)
	if exit.GetCause() != cause || exit.GetCode() != code {
		r.Fatalf("got the exit %v, want %v with code %d", exit, cause, code)
	}
	wantWords(r, exit.GetDiagnostics(), words...)
	return exit
}

// output runs a launch that must succeed, and returns its stdout.
func (r *rig) output(launch *heddlev1.Launch) string {
	r.Helper()
	grant := r.launch(launch)
	r.wantExit(grant, exited, 0)
	return r.log(grant, heddlev1.LogStream_LOG_STREAM_STDOUT)
}

func (r *rig) log(grant *heddlev1.Container, which heddlev1.LogStream) string {
	r.Helper()
	node := r.dial(identity.Identity{Role: identity.ResourceManager, Name: "rm-1"})
	stream, err := node.ReadLogs(r.Context(), &heddlev1.ReadLogsRequest{ApplicationId: grant.GetApplicationId(), ContainerId: grant.GetId()})
	r.must(err)
	chunks, err := drain(stream)
	r.must(err)
	var text strings.Builder
	for _, chunk := range chunks {
		if chunk.GetStream() == which {
			text.Write(chunk.GetData())
		}
	}
	return text.String()
}

func drain[M any](stream grpc.ServerStreamingClient[M]) (all []*M, _ error) {
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err != nil {
			return all, err
		}
		all = append(all, message)
	}
}

// ship puts content in the cluster store.
func (r *rig) ship(name, content string) *heddlev1.File {
	sum := sha256.Sum256([]byte(content))
	file := &heddlev1.File{Name: name, Digest: hex.EncodeToString(sum[:]), Size: int64(len(content)), Executable: true}
	r.must(os.MkdirAll(r.path("store", "files"), 0o700))
	r.must(os.WriteFile(r.path("store", "files", storelayout.FileName("ada", file.GetDigest())), []byte(content), 0o600))
	return file
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("still waiting until %s", what)
		}
	}
}

// pid waits for a script to write a process's number to a file in $T.
func (r *rig) pid(name string) (pid int) {
	r.Helper()
	r.eventually(name+" is written", func() bool {
		data, _ := os.ReadFile(r.path(name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(data)))
		return strings.HasSuffix(string(data), "\n") && pid > 0
	})
	return pid
}

func alive(pid int) bool {
	if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return syscall.Kill(pid, 0) == nil
}

func (r *rig) wantDead(pids ...int) {
	r.Helper()
	for _, pid := range pids {
		if alive(pid) {
			r.Errorf("process %d is still alive", pid)
		}
	}
}

func (r *rig) glob(pattern string) []string {
	matches, err := filepath.Glob(r.path(pattern))
	r.must(err)
	return matches
}

func wantWords(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%.2000q lacks %q", text, word)
		}
	}
}

func wantCode(t *testing.T, what string, err error, code codes.Code) {
	t.Helper()
	if status.Code(err) != code {
		t.Errorf("%s: got %v, want %v", what, cmp.Or(err, errors.New("no error")), code)
	}
}

const (
	exited      = heddlev1.ExitCause_EXIT_CAUSE_EXITED
	badLaunch   = heddlev1.ExitCause_EXIT_CAUSE_BAD_LAUNCH
	outOfMemory = heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY
	outOfDisk   = heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_DISK
	revoked     = heddlev1.ExitCause_EXIT_CAUSE_REVOKED
	lost        = heddlev1.ExitCause_EXIT_CAUSE_LOST
)
