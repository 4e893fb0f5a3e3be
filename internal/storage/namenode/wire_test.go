package namenode

import (
	"bytes"
	"testing"
)

func FuzzPacket(f *testing.F) {
	f.Add([]byte(message{}.withUint(1, 7).withString(2, "text")), uint64(300))
	f.Add([]byte("\x12\xff\xff\xff\xff\x0f"), uint64(0))
	f.Fuzz(func(t *testing.T, data []byte, number uint64) {
		packet := appendPacket(nil, message{}.withUint(1, number).withBytes(2, data), data)
		header, body, err := readPacket(bytes.NewReader(packet))
		if err != nil || header.uint(1) != number || !bytes.Equal(header.child(2), data) || !bytes.Equal(body, data) {
			t.Fatalf("%x comes back as %x and %x, %v", packet, header, body, err)
		}
		if _, _, err := readPacket(bytes.NewReader(packet[:len(packet)-1])); err == nil {
			t.Error("a packet that is cut short was accepted")
		}
		// The body is any bytes at all.
		body.uint(1)
		for _, child := range body.children(2) {
			if !bytes.Contains(data, child) {
				t.Errorf("%x is no part of %x", child, data)
			}
		}
	})
}
