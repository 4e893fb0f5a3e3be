package testbed

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/heddle/heddle/test/internal/harness"
)

const (
	rpcPort  = "8000"
	httpPort = "8080"
)

// A Host is a machine with one service, and for a node, its containers.
type Host struct {
	Name string
	// Disks are a node's work directories, or the one that holds a ResourceManager's dataDir.
	Disks []string

	cluster       *Cluster
	namespace, ip string
	subcommand    string
	service       *harness.Command
}

func (h *Host) String() string { return h.Name }

// Address is where the host's service takes calls.
func (h *Host) Address() string { return net.JoinHostPort(h.ip, rpcPort) }

// Path names a file in the host's folder, which has its config.yaml, log and data.
func (h *Host) Path(names ...string) string {
	return filepath.Join(h.cluster.DevDir, h.Name, filepath.Join(names...))
}

// DataDir is a ResourceManager's dataDir.
func (h *Host) DataDir() string { return filepath.Join(h.Disks[0], "raft") }

// Get fetches a path from the service's HTTP port. The status is zero if that does not answer.
func (h *Host) Get(path string) (status int, body string) {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 5 * time.Second}
	response, err := client.Get("http://" + net.JoinHostPort(h.ip, httpPort) + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body) // A part of it fails the caller's check.
	return response.StatusCode, string(content)
}

// Ready reports whether the service says that it is.
func (h *Host) Ready() bool {
	status, _ := h.Get("/readyz")
	return status == http.StatusOK
}

// Log is all that the service has logged, in every life.
func (h *Host) Log() string { return h.cluster.Read(h.Path("log")) }

// Service is the latest process of the host's service.
func (h *Host) Service() *harness.Command { return h.service }

// Start starts the service. It does not wait for it to be ready.
func (h *Host) Start() {
	c := h.cluster
	c.T.Helper()
	h.service = c.WithBinary("sh").Start("-c", `exec "$@" >>"$0" 2>&1`, h.Path("log"),
		"nsenter", "--net=/run/netns/"+h.namespace, c.Binary, h.subcommand, "--config", h.Path("config.yaml"))
	// Until then, a crash of the host would miss it.
	h.service.Await("the service to enter its namespace", func() bool { return slices.Contains(h.pids(), h.service.Pid()) })
}

// Stop signals the service alone, and waits for its end.
func (h *Host) Stop(signal syscall.Signal) harness.Result {
	h.cluster.T.Helper()
	h.service.Signal(signal)
	return h.service.Wait()
}

// Crash ends all the host's processes, before any can react to another's end.
func (h *Host) Crash() {
	h.cluster.T.Helper()
	h.Freeze()
	h.cluster.Await("the processes of "+h.Name+" to end", func() bool { return len(h.signal(syscall.SIGKILL)) == 0 })
	h.service.Wait()
}

// Freeze stops all the host's processes.
func (h *Host) Freeze() {
	h.cluster.T.Helper()
	// One of them may have been forking.
	for stopped := h.signal(syscall.SIGSTOP); !slices.Equal(stopped, h.pids()); {
		stopped = h.signal(syscall.SIGSTOP)
	}
}

// Thaw undoes Freeze.
func (h *Host) Thaw() { h.signal(syscall.SIGCONT) }

func (h *Host) signal(signal syscall.Signal) []int {
	pids := h.pids()
	for _, pid := range pids {
		harness.Process{Pid: pid}.Signal(signal)
	}
	return pids
}

// pids goes by the namespace, which no process of the host can leave.
func (h *Host) pids() (pids []int) {
	c := h.cluster
	c.T.Helper()
	listing, err := output("", "ip", "netns", "pids", h.namespace)
	c.Must(err)
	for field := range strings.FieldsSeq(listing) {
		pid, err := strconv.Atoi(field)
		c.Must(err)
		pids = append(pids, pid)
	}
	return pids
}

// InRole returns the ApplicationMasters or the workers on a node.
func (h *Host) InRole(role string) []harness.Process {
	return slices.DeleteFunc(h.cluster.OnNode(h.Name), func(p harness.Process) bool { return p.Role != role })
}

// ShuffleFiles lists the map outputs that a node holds for an application, or with "*" for all.
func (h *Host) ShuffleFiles(application string) []string {
	return h.cluster.Glob(h.Path("data", "disk-*", "*", "apps", application, "served", "s*"))
}

func (h *Host) addDisk() {
	c := h.cluster
	disk := h.Path("data", "disk-"+strconv.Itoa(len(h.Disks)+1))
	c.Must(os.MkdirAll(disk, 0o700))
	c.Must(run("", "mount", "-t", "tmpfs", "-o", "size="+c.diskSize, "disk", disk))
	c.T.Cleanup(func() { c.Must(run("", "umount", "--lazy", disk)) })
	h.Disks = append(h.Disks, disk)
}

// FillDisk leaves a disk no more than this many bytes free, until it is undone.
func (c *Cluster) FillDisk(disk string, free int64) (undo func()) {
	c.T.Helper()
	resize := func(size string) error { return run("", "mount", "-o", "remount,size="+size, disk) }
	// Shrinking costs less than filling, but is refused if the disk's use has just grown.
	c.Await("the disk to shrink", func() bool {
		var space syscall.Statfs_t
		c.Must(syscall.Statfs(disk, &space))
		used := int64(space.Blocks-space.Bfree) * int64(space.Bsize)   //nolint:unconvert // The types differ by system.
		return resize(strconv.FormatInt(max(used+free, 1), 10)) == nil // Zero would mean no limit.
	})
	return func() { c.Must(resize(c.diskSize)) }
}

// BreakDisk puts a read-only, empty disk in the place of one, until it is undone.
func (c *Cluster) BreakDisk(disk string) (undo func()) {
	c.T.Helper()
	c.Must(run("", "mount", "-t", "tmpfs", "-o", "ro", "broken", disk))
	undo = sync.OnceFunc(func() { c.Must(run("", "umount", "--lazy", disk)) })
	c.T.Cleanup(undo)
	return undo
}

// FlipByte damages a file at an offset, which wraps around its size.
func FlipByte(path string, offset int64) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.New(path + " is empty")
	}
	b := []byte{0}
	if _, err := file.ReadAt(b, offset%info.Size()); err != nil {
		return err
	}
	_, err = file.WriteAt([]byte{^b[0]}, offset%info.Size())
	return err
}
