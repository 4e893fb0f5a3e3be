package api

import (
	"context"
	"io"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/failover"
	"github.com/heddle/heddle/internal/rpc"
)

// AddResourceManager makes one that is running, and waits to join, a member.
// It returns once that has caught up and votes. Only an admin may call it.
func (c *Client) AddResourceManager(ctx context.Context, name, address string) (*heddlev1.Cluster, error) {
	return askAsAdmin(ctx, c, heddlev1.AdminServiceClient.AddResourceManager, &heddlev1.AddResourceManagerRequest{Name: name, Address: address})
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
	type answered struct {
		first *heddlev1.SnapshotChunk
		rest  grpc.ServerStreamingClient[heddlev1.SnapshotChunk]
	}
	opened, closeStream, err := failover.Open(ctx, c.leader, 0, func(ctx context.Context, conn grpc.ClientConnInterface) (a answered, err error) {
		if a.rest, err = heddlev1.NewAdminServiceClient(conn).SaveSnapshot(ctx, &heddlev1.SaveSnapshotRequest{}); err == nil {
			a.first, err = a.rest.Recv()
		}
		return a, err
	})
	defer closeStream()
	if err != nil {
		return plain(err)
	}
	if _, err := w.Write(opened.first.GetData()); err != nil {
		return err
	}
	return plain(rpc.ReceiveChunks(w, opened.rest.Recv))
}

func askAsAdmin[Request, Response any](ctx context.Context, c *Client, rpc method[heddlev1.AdminServiceClient, Request, Response], request Request) (Response, error) {
	return callLeader(ctx, c.leader, heddlev1.NewAdminServiceClient, rpc, request)
}
