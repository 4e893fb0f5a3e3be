package ipc

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
)

func FuzzPacket(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x03\x02\x08\x07"), uint32(300))
	f.Add([]byte("\x12\xff\xff\xff\xff\x0f"), uint32(0))
	f.Fuzz(func(t *testing.T, data []byte, number uint32) {
		sentHeader, sentBody := &hadooppb.ResponseHeader{CallId: &number}, &hadooppb.User{Name: new(string(data))}
		packet := appendPacket(nil, sentHeader, sentBody)
		header, body := new(hadooppb.ResponseHeader), new(hadooppb.User)
		if err := readPacket(bytes.NewReader(packet), maxPacket, header, body); err != nil ||
			!proto.Equal(header, sentHeader) || !proto.Equal(body, sentBody) {
			t.Fatalf("%x comes back as %v and %v, %v", packet, header, body, err)
		}
		if readPacket(bytes.NewReader(packet[:len(packet)-1]), maxPacket, header, body) == nil {
			t.Error("a packet that is cut short was accepted")
		}
		_ = readPacket(bytes.NewReader(data), maxPacket, header, new(hadooppb.LocateResponse)) // No bytes may cause a panic.
	})
}
