// Package uploadstream is ClientService.UploadFile as a direct call, which takes half the CPU time of gRPC.
//
//	client: an UploadFileRequest with the digest and the size, after its own size as a varint
//	leader: one byte, if it accepts the file
//	client: the content
//	leader: one byte, once the file is checked and stored
package uploadstream

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

const (
	// WorthwhileSize is the least for which a connection of its own costs less than gRPC.
	WorthwhileSize = 4 << 20
	// stallTimeout is how long a client waits for a leader that may be frozen. It can then
	// use gRPC, whose pings tell a frozen leader from a slow store.
	stallTimeout = 15 * time.Second
	maxOffer     = 1 << 10
)

var direct = rpc.Direct{Protocol: "heddle-upload/1", Method: heddlev1.ClientService_UploadFile_FullMethodName, LargeRequests: true}

// A Receiver stores the file of an offer. It calls accept before it reads the content.
type Receiver func(ctx context.Context, offer *heddlev1.UploadFileRequest, accept func() error, content io.Reader) error

// Handle is the option that has a ResourceManager's server answer such calls, until ctx ends.
func Handle(ctx context.Context, receive Receiver) grpc.ServerOption {
	return direct.Handle(ctx, func(ctx context.Context, conn io.ReadWriter) error {
		offer, from := new(heddlev1.UploadFileRequest), bufio.NewReader(conn)
		if err := (protodelim.UnmarshalOptions{MaxSize: maxOffer}).UnmarshalFrom(from, offer); err != nil {
			return err
		}
		confirm := func() error {
			_, err := conn.Write([]byte{0})
			return err
		}
		if err := receive(ctx, offer, confirm, io.LimitReader(from, offer.GetSize())); err != nil {
			return err
		}
		return confirm()
	})
}

// Send uploads a file to the ResourceManager that has answered a call by gRPC. After an error
// the caller should use gRPC: the leader may be busy, of an earlier release, or have a reason to refuse.
func Send(ctx context.Context, own *identity.Credentials, leader *peer.Peer, file *heddlev1.File, content io.Reader) error {
	info, ok := leader.AuthInfo.(credentials.TLSInfo)
	if !ok {
		return errors.New("the leader has no certificate")
	}
	server, _ := identity.Of(info.State.PeerCertificates[0]) // The handshake has checked it.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stall := time.AfterFunc(stallTimeout, cancel)
	defer stall.Stop()
	return direct.Call(ctx, leader.Addr.String(), own, server, func(conn io.ReadWriter) error {
		if _, err := protodelim.MarshalTo(conn, &heddlev1.UploadFileRequest{Digest: file.GetDigest(), Size: file.GetSize()}); err != nil {
			return err
		}
		if err := awaitConfirmation(conn); err != nil {
			return err
		}
		sent, err := io.CopyBuffer(watchedWriter{conn, stall}, content, make([]byte, rpc.ChunkSize))
		if err != nil {
			return err
		} else if sent != file.GetSize() {
			// The leader would wait for the rest.
			return fmt.Errorf("the file has %d bytes, not %d", sent, file.GetSize())
		}
		return awaitConfirmation(conn)
	})
}

func awaitConfirmation(conn io.Reader) error {
	_, err := io.ReadFull(conn, make([]byte, 1))
	return err
}

// A watchedWriter restarts a timer after each write.
type watchedWriter struct {
	io.Writer
	stall *time.Timer
}

func (w watchedWriter) Write(data []byte) (int, error) {
	defer w.stall.Reset(stallTimeout)
	return w.Writer.Write(data)
}
