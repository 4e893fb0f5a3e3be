package ipc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// appendPacket frames messages as Hadoop's RPC does.
func appendPacket(to []byte, messages ...proto.Message) []byte {
	var body []byte
	for _, m := range messages {
		data, _ := proto.Marshal(m) // Only required fields and checked strings can fail, and hadooppb has neither.
		body = protowire.AppendBytes(body, data)
	}
	return append(binary.BigEndian.AppendUint32(to, uint32(len(body))), body...)
}

// maxPacket is Hadoop's own limit on a response.
const maxPacket = 128 << 20

// readPacket decodes a response. One that reports a failure has no body, and leaves body empty.
func readPacket(r io.Reader, header, body proto.Message) error {
	var length uint32
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return err
	}
	if length > maxPacket {
		return fmt.Errorf("a response of %d bytes: this is not a Hadoop RPC port", length)
	}
	packet := make([]byte, length)
	if _, err := io.ReadFull(r, packet); err != nil {
		return err
	}
	headerData, n := protowire.ConsumeBytes(packet)
	if n < 0 {
		return protowire.ParseError(n)
	}
	bodyData, _ := protowire.ConsumeBytes(packet[n:])
	return errors.Join(proto.Unmarshal(headerData, header), proto.Unmarshal(bodyData, body))
}
