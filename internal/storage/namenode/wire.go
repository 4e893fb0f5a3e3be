package namenode

import (
	"encoding/binary"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

// Hadoop's messages are taken apart by field number here. The client library
// keeps its generated types private, and a second set would cost every process
// start-up time.

// A message is an encoded protocol buffer.
type message []byte

func (m message) withBytes(number protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), value)
}

func (m message) withString(number protowire.Number, value string) message {
	return m.withBytes(number, []byte(value))
}

func (m message) withUint(number protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), value)
}

// fields returns the still encoded values of a field. It stops at damage.
func (m message) fields(number protowire.Number) (values [][]byte) {
	for len(m) > 0 {
		found, _, length := protowire.ConsumeField(m)
		if length < 0 {
			break
		}
		if found == number {
			values = append(values, m[protowire.SizeTag(number):length])
		}
		m = m[length:]
	}
	return values
}

func (m message) children(number protowire.Number) (children []message) {
	for _, field := range m.fields(number) {
		child, _ := protowire.ConsumeBytes(field)
		children = append(children, child)
	}
	return children
}

func (m message) child(number protowire.Number) message {
	if children := m.children(number); len(children) > 0 {
		return children[len(children)-1]
	}
	return nil
}

func (m message) uint(number protowire.Number) (last uint64) {
	for _, field := range m.fields(number) {
		last, _ = protowire.ConsumeVarint(field)
	}
	return last
}

// appendPacket frames messages as Hadoop's RPC does.
func appendPacket(to []byte, messages ...message) []byte {
	var body []byte
	for _, m := range messages {
		body = protowire.AppendBytes(body, m)
	}
	return append(binary.BigEndian.AppendUint32(to, uint32(len(body))), body...)
}

// maxPacket is Hadoop's own limit on a response.
const maxPacket = 128 << 20

// readPacket returns a response. One that reports a failure has no body.
func readPacket(r io.Reader) (header, body message, err error) {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return nil, nil, err
	}
	if length > maxPacket {
		return nil, nil, fmt.Errorf("a response of %d bytes: this is not a NameNode's RPC port", length)
	}
	packet := make([]byte, length)
	if _, err := io.ReadFull(r, packet); err != nil {
		return nil, nil, err
	}
	header, n := protowire.ConsumeBytes(packet)
	if n < 0 {
		return nil, nil, protowire.ParseError(n)
	}
	body, _ = protowire.ConsumeBytes(packet[n:])
	return header, body, nil
}
