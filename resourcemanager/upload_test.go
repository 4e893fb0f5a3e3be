package resourcemanager_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/internal/cluster/uploadstream"
	"github.com/heddle/heddle/resourcemanager"
)

// largeContent is enough for a direct call.
var largeContent = bytes.Repeat([]byte("heddle\n"), uploadstream.WorthwhileSize/6)

func sectionOf(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

// wantOnlyFile waits for the store to hold nothing but largeContent, under the user's name.
func (c *cluster) wantOnlyFile(user string) {
	c.t.Helper()
	name := storelayout.FileName(user, fmt.Sprintf("%x", sha256.Sum256(largeContent)))
	if stored, err := os.ReadFile(filepath.Join(c.store, "files", name)); err != nil || !bytes.Equal(stored, largeContent) {
		c.t.Errorf("stored %d bytes of %d: %v", len(stored), len(largeContent), err)
	}
	c.eventually("no other file is in the store", func() bool {
		entries, _ := os.ReadDir(filepath.Join(c.store, "files"))
		return len(entries) == 1
	})
}

func TestDirectUploadIsCheckedAndOnlyForUsers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1)
	c.status()
	ada := c.pki.Credentials(identity.Identity{Role: identity.User, Name: "ada"})
	conn, err := rpc.Dial(c.addresses[0], ada, identity.ResourceManager)
	check(t, err)
	defer conn.Close()
	file := &heddlev1.File{Digest: fmt.Sprintf("%x", sha256.Sum256(largeContent)), Size: int64(len(largeContent))}
	leader := new(peer.Peer)
	_, err = heddlev1.NewClientServiceClient(conn).HasFile(c.ctx, &heddlev1.HasFileRequest{Digest: file.GetDigest()}, grpc.Peer(leader))
	check(t, err)

	node := c.pki.Credentials(identity.Identity{Role: identity.Node, Name: "node_1"})
	if uploadstream.Send(c.ctx, node, leader, file, bytes.NewReader(largeContent)) == nil {
		t.Error("a node has uploaded a file")
	}
	if uploadstream.Send(c.ctx, ada, leader, file, bytes.NewReader(bytes.ToUpper(largeContent))) == nil {
		t.Error("other content was taken for the digest")
	}
	if err := uploadstream.Send(c.ctx, ada, leader, file, strings.NewReader("cut")); !strings.Contains(fmt.Sprint(err), "has 3 bytes") {
		t.Errorf("a file that shrank: %v", err)
	}
	check(t, uploadstream.Send(c.ctx, ada, leader, file, bytes.NewReader(largeContent)))
	c.wantOnlyFile("ada")
}

func TestLargeUploadsAreRefusedWithAReason(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) { config.MaxFileSize = units.Bytes(len(largeContent)) })
	wantRefusal(t, c.client.Upload(c.ctx, &heddlev1.File{Digest: strings.Repeat("a", 64)}, sectionOf(largeContent)),
		codes.InvalidArgument, "does not match its digest")
	wantRefusal(t, c.client.Upload(c.ctx, new(heddlev1.File), sectionOf(make([]byte, len(largeContent)+1))),
		codes.ResourceExhausted, "maxFileSize")
	check(t, c.client.Upload(c.ctx, new(heddlev1.File), sectionOf(largeContent)))
	c.wantOnlyFile("ada")
}

func TestAProxysLargeUploadIsItsUsers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, func(config *resourcemanager.Config) { config.ProxyUsers = map[string][]string{"airflow": {"ada"}} })
	client, err := api.Dial(api.ClientConfig{
		ResourceManagers: c.addresses, Credentials: c.pki.File(identity.Identity{Role: identity.User, Name: "airflow"}), ActFor: "ada",
	})
	check(t, err)
	defer client.Close()
	check(t, client.Upload(c.ctx, new(heddlev1.File), sectionOf(largeContent)))
	c.wantOnlyFile("ada")
}

// A grpcOnlyLeader takes uploads as release 0.1.0 does.
type grpcOnlyLeader struct {
	heddlev1.UnimplementedClientServiceServer
	received chan []byte
}

func (grpcOnlyLeader) HasFile(context.Context, *heddlev1.HasFileRequest) (*heddlev1.HasFileResponse, error) {
	return new(heddlev1.HasFileResponse), nil
}

func (l grpcOnlyLeader) UploadFile(stream heddlev1.ClientService_UploadFileServer) error {
	if err := stream.SendHeader(metadata.MD{}); err != nil {
		return err
	}
	var content bytes.Buffer
	if err := rpc.ReceiveChunks(&content, stream.Recv); err != nil {
		return err
	}
	l.received <- content.Bytes()
	return stream.SendAndClose(new(heddlev1.UploadFileResponse))
}

func TestALargeUploadReachesALeaderWithoutDirectCalls(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	server := rpc.NewServer(c.pki.Credentials(identity.Identity{Role: identity.ResourceManager, Name: "rm-1"}),
		rpc.Access{heddlev1.ClientService_ServiceDesc.ServiceName: identity.User})
	leader := grpcOnlyLeader{received: make(chan []byte, 1)}
	heddlev1.RegisterClientServiceServer(server, leader)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	check(t, c.dial("ada", listener.Addr().String()).Upload(c.ctx, new(heddlev1.File), sectionOf(largeContent)))
	if received := <-leader.received; !bytes.Equal(received, largeContent) {
		t.Errorf("it received %d bytes of %d", len(received), len(largeContent))
	}
}
