package ipc

import (
	"bytes"
	"errors"
	"net"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
)

// A Handler answers one call. The request has all its fields as unknown ones.
type Handler func(method string, request proto.Message) (response proto.Message, _ error)

// A Relay is a connection to a server within this process, for a library that speaks plain
// RPC and makes one call at a time. Each call runs as its last byte is written.
type Relay struct {
	handle  Handler
	in, out bytes.Buffer
	greeted bool
}

// NewRelay returns a connection whose calls go to handle.
func NewRelay(handle Handler) *Relay { return &Relay{handle: handle} }

func (r *Relay) Write(data []byte) (int, error) {
	r.in.Write(data)
	if !r.greeted && r.in.Len() >= len(plainPreamble) {
		r.in.Next(len(plainPreamble))
		r.greeted = true
	}
	for r.greeted && hasPacket(r.in.Bytes()) {
		var (
			header  hadooppb.RequestHeader
			method  hadooppb.Method
			request emptypb.Empty
		)
		if err := readPacket(&r.in, maxPacket, &header, &method, &request); err != nil {
			return 0, err
		}
		if header.GetCallId() != contextCall {
			response, err := r.handle(method.GetName(), &request)
			r.out.Write(appendResponse(nil, header.GetCallId(), response, err))
		}
	}
	return len(data), nil
}

func (r *Relay) Read(data []byte) (int, error) { return r.out.Read(data) }

// appendResponse frames the outcome of a call.
func appendResponse(to []byte, call int32, response proto.Message, err error) []byte {
	header := &hadooppb.ResponseHeader{CallId: new(uint32(call)), Status: new(statusSuccess)}
	if err == nil {
		return appendPacket(to, header, response)
	}
	remote, answered := errors.AsType[*Error](err)
	// A standby's answer would make the library pause, though the handler has tried every server.
	if !answered || remote.Class == StandbyException {
		remote = &Error{Class: Unreachable, Text: err.Error()}
	}
	header.Status, header.ExceptionClass, header.ExceptionText = new(statusError), &remote.Class, &remote.Text
	return appendPacket(to, header)
}

// Close implements [net.Conn].
func (*Relay) Close() error { return nil }

// LocalAddr implements [net.Conn].
func (*Relay) LocalAddr() net.Addr { return new(net.UnixAddr) }

// RemoteAddr implements [net.Conn].
func (*Relay) RemoteAddr() net.Addr { return new(net.UnixAddr) }

// SetDeadline implements [net.Conn]. The handler keeps its own deadlines.
func (*Relay) SetDeadline(time.Time) error { return nil }

// SetReadDeadline implements [net.Conn].
func (*Relay) SetReadDeadline(time.Time) error { return nil }

// SetWriteDeadline implements [net.Conn].
func (*Relay) SetWriteDeadline(time.Time) error { return nil }
