package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

const (
	// chunkSize keeps a message within 32KiB. For a larger one, gRPC takes and
	// clears a buffer of 1MiB at each end.
	chunkSize  = 32<<10 - 64
	maxProblem = 1 << 10
)

// Buffers can be used again after Send: it has encoded the message by then, and
// the server has no stats handler that might look later.
var buffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

func (s *service) ReadFiles(request *heddlev1.ReadFilesRequest, stream grpc.ServerStreamingServer[heddlev1.FileChunk]) error {
	files := s.openServed(rpc.Caller(stream.Context()).Name)
	defer files.close()
	buffer := buffers.Get().(*[chunkSize]byte)
	defer buffers.Put(buffer)
	for i, wanted := range request.GetRanges() {
		for offset, left := wanted.GetOffset(), wanted.GetLength(); left != 0; {
			chunk := &heddlev1.FileChunk{Range: uint32(i)}
			data, err := files.read(wanted.GetName(), offset, left, buffer[:])
			if err != nil {
				s.failedRanges.Inc()
				chunk.Problem, left = clip.Text(fmt.Sprintf("%s on node %s: %v", wanted.GetName(), s.Credentials.Name, err), maxProblem), 0
			} else {
				s.servedBytes.Add(float64(len(data)))
				chunk.Data, offset, left = data, offset+int64(len(data)), left-int64(len(data))
			}
			if err := stream.Send(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

// servedFiles are one application's, for the length of a call.
type servedFiles struct {
	roots []*os.Root
	// absent is why a file that is in none of the roots cannot be read.
	absent error

	// The file read last stays open.
	name string
	file *os.File
	size int64
}

func (s *service) openServed(application string) *servedFiles {
	files := &servedFiles{absent: errors.New("the file is missing")}
	if !s.Containers.Hosts(application) {
		return files
	}
	for _, dir := range s.WorkDirs() {
		if root, err := dir.OpenServed(application); err == nil {
			files.roots = append(files.roots, root)
		} else if !errors.Is(err, fs.ErrNotExist) {
			files.absent = fmt.Errorf("the file is missing, and a work directory cannot be read: %w", err)
		}
	}
	return files
}

// read returns the start of a range, in buffer.
func (f *servedFiles) read(name string, offset, length int64, buffer []byte) ([]byte, error) {
	if f.file == nil || f.name != name {
		if err := f.open(name); err != nil {
			return nil, err
		}
	}
	if offset < 0 || length < 0 || length > f.size-offset {
		return nil, fmt.Errorf("the file has %d bytes, so not %d from offset %d", f.size, length, offset)
	}
	buffer = buffer[:min(length, int64(len(buffer)))]
	_, err := f.file.ReadAt(buffer, offset)
	return buffer, err
}

func (f *servedFiles) open(name string) error {
	f.closeFile()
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
			return errors.Join(errors.New("it is not a regular file"), err, file.Close())
		}
		if !mayServe(root, info) {
			return errors.Join(errors.New("it belongs to another account"), file.Close())
		}
		f.name, f.file, f.size = name, file, info.Size()
		return nil
	}
	return problem
}

// mayServe keeps a hard link from borrowing root's right to read.
func mayServe(root *os.Root, file fs.FileInfo) bool {
	dir, err := root.Stat(".")
	return err == nil && (workdir.Owner(dir) == workdir.Owner(file) || int(workdir.Owner(dir)) == os.Geteuid())
}

func (f *servedFiles) closeFile() {
	if f.file != nil {
		f.file.Close()
		f.file = nil
	}
}

func (f *servedFiles) close() {
	f.closeFile()
	for _, root := range f.roots {
		root.Close()
	}
}
