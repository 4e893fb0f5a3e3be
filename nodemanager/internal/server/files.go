package server

import (
	"context"
	"fmt"
	"os"
	"sync"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/nodemanager/internal/served"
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
	buffer := buffers.Get().(*[chunkSize]byte)
	defer buffers.Put(buffer)
	return s.readRanges(stream.Context(), request, buffer[:], stream.Send)
}

// readRanges answers a request, whether that came by gRPC or in a direct call.
func (s *service) readRanges(
	ctx context.Context, request *heddlev1.ReadFilesRequest, buffer []byte, send func(*heddlev1.FileChunk) error,
) error {
	files := &rangeReader{Files: s.Files.Of(rpc.Caller(ctx).Name)}
	defer files.Close()
	defer files.closeFile()
	for i, wanted := range request.GetRanges() {
		for offset, left := wanted.GetOffset(), wanted.GetLength(); left != 0; {
			chunk := &heddlev1.FileChunk{Range: uint32(i)}
			data, err := files.read(wanted.GetName(), offset, left, buffer)
			if err != nil {
				s.Files.Failures.Inc()
				chunk.Problem, left = clip.Text(fmt.Sprintf("%s on node %s: %v", wanted.GetName(), s.Credentials.Name, err), maxProblem), 0
			} else {
				s.Files.Sent.Add(float64(len(data)))
				chunk.Data, offset, left = data, offset+int64(len(data)), left-int64(len(data))
			}
			if err := send(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

// A rangeReader keeps the file that it read last open.
type rangeReader struct {
	*served.Files
	name string
	file *os.File
	size int64
}

// read returns the start of a range, in buffer.
func (r *rangeReader) read(name string, offset, length int64, buffer []byte) (_ []byte, err error) {
	if r.file == nil || r.name != name {
		r.closeFile()
		r.name = name
		if r.file, r.size, err = r.Open(name); err != nil {
			return nil, err
		}
	}
	if offset < 0 || length < 0 || length > r.size-offset {
		return nil, fmt.Errorf("the file has %d bytes, so not %d from offset %d", r.size, length, offset)
	}
	buffer = buffer[:min(length, int64(len(buffer)))]
	_, err = r.file.ReadAt(buffer, offset)
	return buffer, err
}

func (r *rangeReader) closeFile() {
	if r.file != nil {
		r.file.Close()
	}
}
