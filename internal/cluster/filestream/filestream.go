// Package filestream is NodeService.ReadFiles as a direct call, for requests so
// large that a connection of their own costs less than gRPC.
//
// The caller sends a ReadFilesRequest after its size as a varint. The node answers:
//
//	answer = frame* end
//	frame  = kind:u8 range:u32 size:u32 payload
//
// Each frame stands for one FileChunk, and end is a frame of its own kind. Numbers
// are little-endian.
package filestream

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

// ErrNoAnswer marks a call that failed before its first chunk. The node may be
// busy or of an earlier release, so the caller should ask by gRPC.
var ErrNoAnswer = errors.New("the node did not answer a direct call")

var direct = rpc.Direct{Protocol: "heddle-files/1", Method: heddlev1.NodeService_ReadFiles_FullMethodName}

const (
	headerSize = 9
	// chunkSize is the most bytes of a payload, also once it is decompressed.
	chunkSize = 64 << 10
)

type kind byte

const (
	end kind = iota
	data
	compressed // data, as one S2 block
	problem
)

// buffers are what either end needs for a call.
type buffers struct {
	header [headerSize]byte
	plain  [chunkSize]byte
	packed [chunkSize + chunkSize/4]byte
}

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// A Source passes the chunks that answer a request to send, which does not keep
// them. It reads their data into buffer.
type Source func(ctx context.Context, request *heddlev1.ReadFilesRequest, buffer []byte, send func(*heddlev1.FileChunk) error) error

// Handle is the option that has a node's server answer such calls, until ctx ends.
func Handle(ctx context.Context, source Source) grpc.ServerOption {
	// A node's CPUs are promised to its containers, and on a fast link that many calls share, each of them is slow.
	compressors := semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/4)))
	return direct.Handle(ctx, func(ctx context.Context, conn io.ReadWriter) error {
		request := new(heddlev1.ReadFilesRequest)
		if err := protodelim.UnmarshalFrom(bufio.NewReader(conn), request); err != nil {
			return err
		}
		s := &sender{conn: conn, compressors: compressors, buffers: bufferPool.Get().(*buffers)}
		defer bufferPool.Put(s.buffers)
		if err := source(ctx, request, s.plain[:], s.send); err != nil {
			return err
		}
		return s.writeFrame(end, 0, nil)
	})
}

type sender struct {
	*buffers
	conn io.Writer
	link link
	// compressors bounds how many of a node's calls compress at once. The others send their chunks as they are.
	compressors *semaphore.Weighted
}

func (s *sender) send(chunk *heddlev1.FileChunk) error {
	if chunk.GetProblem() != "" {
		return s.writeFrame(problem, chunk.GetRange(), []byte(chunk.GetProblem()))
	}
	plain := chunk.GetData()
	if s.link.slow() && s.compressors.TryAcquire(1) {
		packed := s2.Encode(s.packed[:], plain)
		s.compressors.Release(1)
		if len(packed) < len(plain)-len(plain)/8 {
			return s.writeFrame(compressed, chunk.GetRange(), packed)
		}
	}
	return s.writeFrame(data, chunk.GetRange(), plain)
}

func (s *sender) writeFrame(k kind, index uint32, payload []byte) error {
	s.header[0] = byte(k)
	binary.LittleEndian.PutUint32(s.header[1:], index)
	binary.LittleEndian.PutUint32(s.header[5:], uint32(len(payload)))
	start := time.Now()
	if _, err := s.conn.Write(s.header[:]); err != nil {
		return err
	}
	_, err := s.conn.Write(payload)
	s.link.wrote(headerSize+len(payload), time.Since(start))
	return err
}

// Read asks a node for ranges of its files, and passes the chunks to receive, which must not keep them.
func Read(
	ctx context.Context, own *identity.Credentials, node *heddlev1.NodeRef,
	request *heddlev1.ReadFilesRequest, receive func(*heddlev1.FileChunk) error,
) error {
	b := bufferPool.Get().(*buffers)
	defer bufferPool.Put(b)
	answered := false
	server := identity.Identity{Role: identity.Node, Name: node.GetName()}
	err := direct.Call(ctx, node.GetAddress(), own, server, func(conn io.ReadWriter) error {
		if _, err := protodelim.MarshalTo(conn, request); err != nil {
			return err
		}
		for chunk := new(heddlev1.FileChunk); ; answered = true {
			if more, err := b.readFrame(conn, chunk); err != nil || !more {
				return err
			}
			if err := receive(chunk); err != nil {
				answered = true
				return err
			}
		}
	})
	if err != nil && !answered {
		return fmt.Errorf("%w: %w", ErrNoAnswer, err)
	}
	return err
}

// readFrame fills chunk from the next frame, unless that is the end.
func (b *buffers) readFrame(conn io.Reader, chunk *heddlev1.FileChunk) (more bool, err error) {
	if _, err := io.ReadFull(conn, b.header[:]); err != nil {
		return false, cutShort(err)
	}
	size := binary.LittleEndian.Uint32(b.header[5:])
	if size > chunkSize {
		return false, fmt.Errorf("the node sent a chunk of %d bytes, where the limit is %d", size, chunkSize)
	}
	payload := b.packed[:size]
	if _, err := io.ReadFull(conn, payload); err != nil {
		return false, cutShort(err)
	}
	chunk.Range, chunk.Data, chunk.Problem = binary.LittleEndian.Uint32(b.header[1:]), nil, ""
	switch k := kind(b.header[0]); k {
	case end:
		return false, nil
	case data:
		chunk.Data = payload
	case compressed:
		if n, err := s2.DecodedLen(payload); err != nil || n > chunkSize {
			return false, errors.New("the node sent a compressed chunk of an impossible size")
		}
		chunk.Data, err = s2.Decode(b.plain[:], payload)
	case problem:
		chunk.Problem = string(payload)
	default:
		err = fmt.Errorf("the node sent a frame of the unknown kind %d", k)
	}
	return true, err
}

func cutShort(cause error) error { return fmt.Errorf("the node's answer was cut short: %w", cause) }
