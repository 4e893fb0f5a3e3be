package ipc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
)

// A connection starts with the magic word, version 9, the default service class, and whether SASL follows.
const (
	plainPreamble = "hrpc\x09\x00\x00"
	saslPreamble  = "hrpc\x09\x00\xdf"
)

// The ids of the packets that are not calls.
const (
	contextCall = -3
	pingCall    = -4
	saslCall    = -33
)

// The statuses of a response. After a fatal one, the server closes the connection.
const (
	statusSuccess uint32 = iota
	statusError
	statusFatal
)

const (
	// maxPacket is Hadoop's own limit on a response.
	maxPacket = 128 << 20
	// maxLoginPacket is for a peer that has yet to prove who it is.
	maxLoginPacket = 64 << 10
)

var errNotRPC = errors.New("this is not Hadoop's RPC, or too large")

// appendPacket frames messages as Hadoop's RPC does.
func appendPacket(to []byte, messages ...proto.Message) []byte {
	var body []byte
	for _, m := range messages {
		data, _ := proto.Marshal(m) // Only required fields and checked strings can fail, and our messages have neither.
		body = protowire.AppendBytes(body, data)
	}
	return append(binary.BigEndian.AppendUint32(to, uint32(len(body))), body...)
}

// A packet is the messages of one that are yet to be decoded.
type packet []byte

// nextPacket reads a packet of at most limit bytes.
func nextPacket(r io.Reader, limit uint32) (packet, error) {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > limit {
		return nil, fmt.Errorf("%w: a packet has %d bytes, and the limit is %d", errNotRPC, length, limit)
	}
	var data bytes.Buffer // It grows as bytes arrive, whatever the length claims.
	_, err := io.CopyN(&data, r, int64(length))
	return data.Bytes(), err
}

// decode takes the next messages. The packet may end after any of them, as the
// response to a call that failed does, and the others are then left as they are.
func (p *packet) decode(messages ...proto.Message) error {
	return p.decodeWith(proto.UnmarshalOptions{}, messages...)
}

func (p *packet) decodeWith(options proto.UnmarshalOptions, messages ...proto.Message) error {
	for i, m := range messages {
		if i > 0 && len(*p) == 0 {
			break
		}
		data, n := protowire.ConsumeBytes(*p)
		if n < 0 {
			return protowire.ParseError(n)
		}
		if err := options.Unmarshal(data, m); err != nil {
			return err
		}
		*p = (*p)[n:]
	}
	return nil
}

func readPacket(r io.Reader, limit uint32, messages ...proto.Message) error {
	p, err := nextPacket(r, limit)
	if err != nil {
		return err
	}
	return p.decode(messages...)
}

// readResponse decodes the response to a call, or returns the server's [*Error].
func readResponse(r io.Reader, limit uint32, call int32, body proto.Message) error {
	var header hadooppb.ResponseHeader
	switch err := readPacket(r, limit, &header, body); {
	case err != nil:
		return err
	case header.GetStatus() != statusSuccess:
		return &Error{Class: header.GetExceptionClass(), Text: header.GetExceptionText(), fatal: header.GetStatus() == statusFatal}
	case header.GetCallId() != uint32(call):
		return fmt.Errorf("got the answer to call %d, not to %d", int32(header.GetCallId()), call)
	}
	return nil
}

func requestHeader(client []byte, call, tries int32) *hadooppb.RequestHeader {
	const protocolBuffers, finalPacket uint32 = 2, 0
	return &hadooppb.RequestHeader{
		Encoding: new(protocolBuffers), Operation: new(finalPacket), CallId: &call, ClientId: client, Retries: &tries,
	}
}

// hasPacket reports whether data starts with a whole packet, or with a length that none may have.
func hasPacket(data []byte) bool {
	if len(data) < 4 {
		return false
	}
	length := binary.BigEndian.Uint32(data)
	return length > maxPacket || int(length) <= len(data)-4
}
