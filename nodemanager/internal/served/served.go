// Package served opens the files that a node serves for an application, and no others.
package served

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

// A Source has the served files of all of a node's applications.
type Source struct {
	hosts    func(application string) bool
	workDirs func() []workdir.Dir
	// Sent and Failures are for its callers to add to.
	Sent, Failures prometheus.Counter
}

// NewSource returns a source that looks in workDirs for the files of the applications that the node hosts.
func NewSource(hosts func(application string) bool, workDirs func() []workdir.Dir, metrics prometheus.Registerer) *Source {
	s := &Source{
		hosts: hosts, workDirs: workDirs,
		Sent: prometheus.NewCounter(
			prometheus.CounterOpts{Name: "served_bytes_total", Help: "Bytes of applications' files sent, as for the shuffle."}),
		Failures: prometheus.NewCounter(
			prometheus.CounterOpts{Name: "served_range_failures_total", Help: "Ranges asked for that were missing or unreadable."}),
	}
	metrics.MustRegister(s.Sent, s.Failures)
	return s
}

// Files are one application's, for the length of a call.
type Files struct {
	roots []*os.Root
	// absent is why a file that is in none of the roots cannot be read.
	absent error
}

// Of opens an application's served folders.
func (s *Source) Of(application string) *Files {
	files := &Files{absent: errors.New("the file is missing")}
	if !s.hosts(application) {
		return files
	}
	for _, dir := range s.workDirs() {
		if root, err := dir.OpenServed(application); err == nil {
			files.roots = append(files.roots, root)
		} else if !errors.Is(err, fs.ErrNotExist) {
			files.absent = fmt.Errorf("the file is missing, and a work directory cannot be read: %w", err)
		}
	}
	return files
}

// Open returns a regular file from whichever folder has it, and its size.
func (f *Files) Open(name string) (*os.File, int64, error) {
	problem := f.absent
	for _, root := range f.roots {
		// Without O_NONBLOCK, a FIFO would hold the call forever.
		file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				problem = err
			}
			continue
		}
		info, err := file.Stat()
		if err != nil || !info.Mode().IsRegular() {
			return nil, 0, errors.Join(errors.New("it is not a regular file"), err, file.Close())
		}
		if !mayServe(root, info) {
			return nil, 0, errors.Join(errors.New("it belongs to another account"), file.Close())
		}
		return file, info.Size(), nil
	}
	return nil, 0, problem
}

// mayServe keeps a hard link from borrowing root's right to read.
func mayServe(root *os.Root, file fs.FileInfo) bool {
	dir, err := root.Stat(".")
	return err == nil && (workdir.Owner(dir) == workdir.Owner(file) || int(workdir.Owner(dir)) == os.Geteuid())
}

// Close closes the folders. Files that are open stay so.
func (f *Files) Close() {
	for _, root := range f.roots {
		root.Close()
	}
}
