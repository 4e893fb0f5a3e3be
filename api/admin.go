package api

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api/heddlev1"
)

// AddResourceManager makes one that is running, and waits to join, a member.
// It returns once that has caught up and votes. Only an admin may call it.
func (c *Client) AddResourceManager(ctx context.Context, name, address string) (*heddlev1.Cluster, error) {
	return askAsAdmin(ctx, c, heddlev1.AdminServiceClient.AddResourceManager,
		&heddlev1.AddResourceManagerRequest{Name: name, Address: address})
}

// RemoveResourceManager takes one out of the cluster, if it is in it and the
// rest have a majority without it. Only an admin may call it.
func (c *Client) RemoveResourceManager(ctx context.Context, name string) (*heddlev1.Cluster, error) {
	return askAsAdmin(ctx, c, heddlev1.AdminServiceClient.RemoveResourceManager, &heddlev1.RemoveResourceManagerRequest{Name: name})
}

// UpgradeCluster turns on what is new in the release that every ResourceManager
// runs. None can go back to an older one afterwards. Only an admin may call it.
func (c *Client) UpgradeCluster(ctx context.Context) (*heddlev1.Cluster, error) {
	return askAsAdmin(ctx, c, heddlev1.AdminServiceClient.UpgradeCluster, &heddlev1.UpgradeClusterRequest{})
}

// SaveSnapshot writes the cluster's state to w. After an error, what was written
// is of no use. Only an admin may call it.
func (c *Client) SaveSnapshot(ctx context.Context, w io.Writer) error {
	return receiveAsAdmin(ctx, c, heddlev1.AdminServiceClient.SaveSnapshot,
		&heddlev1.SaveSnapshotRequest{}, func(chunk *heddlev1.SnapshotChunk) error {
			_, err := w.Write(chunk.GetData())
			return err
		})
}

// InviteNode returns a secret with which a host can become the node of that name.
// Only an admin may call it.
func (c *Client) InviteNode(ctx context.Context, name string, lifetime time.Duration) (*heddlev1.Invitation, error) {
	return askAsAdmin(ctx, c, heddlev1.AdminServiceClient.InviteNode,
		&heddlev1.InviteNodeRequest{Name: name, Lifetime: durationpb.New(lifetime)})
}

// Examine has the leader check every service, and passes on what it finds. Only
// an admin may call it.
func (c *Client) Examine(ctx context.Context, found func(*heddlev1.Examination)) error {
	return receiveAsAdmin(ctx, c, heddlev1.AdminServiceClient.Examine, &heddlev1.ExamineRequest{}, func(part *heddlev1.Examination) error {
		found(part)
		return nil
	})
}

// receiveAsAdmin reads a stream from whichever ResourceManager sends its first message.
func receiveAsAdmin[Request, Message any](
	ctx context.Context, c *Client, open method[heddlev1.AdminServiceClient, Request, grpc.ServerStreamingClient[Message]],
	request Request, take func(*Message) error,
) error {
	opened, closeStream, err := openStream(ctx, c, 0, heddlev1.NewAdminServiceClient, open, request)
	defer closeStream()
	for message := opened.first; err == nil; message, err = opened.rest.Recv() {
		if err := take(message); err != nil {
			return err
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return plain(err)
}

func askAsAdmin[Request, Response any](
	ctx context.Context, c *Client, rpc method[heddlev1.AdminServiceClient, Request, Response], request Request,
) (Response, error) {
	return callLeader(ctx, c.leader, heddlev1.NewAdminServiceClient, rpc, request)
}
