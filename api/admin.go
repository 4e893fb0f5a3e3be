package api

import (
	"context"
	"crypto/rand"
	"io"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
)

// AddResourceManager makes one that is running, and waits to join, a member.
// It returns once that has caught up and votes. Only an admin may call it.
func (c *Client) AddResourceManager(ctx context.Context, name, address string) (*heddlev1.Cluster, error) {
	return c.admin.AddResourceManager(ctx, &heddlev1.AddResourceManagerRequest{Name: name, Address: address})
}

// RemoveResourceManager takes one out of the cluster, if it is in it and the
// rest have a majority without it. Only an admin may call it.
func (c *Client) RemoveResourceManager(ctx context.Context, name string) (*heddlev1.Cluster, error) {
	return c.admin.RemoveResourceManager(ctx, &heddlev1.RemoveResourceManagerRequest{Name: name})
}

// UpgradeCluster turns on what is new in the release that every ResourceManager
// runs. None can go back to an older one afterwards. Only an admin may call it.
func (c *Client) UpgradeCluster(ctx context.Context) (*heddlev1.Cluster, error) {
	return c.admin.UpgradeCluster(ctx, &heddlev1.UpgradeClusterRequest{})
}

// SaveSnapshot writes the cluster's state to w. After an error, what was written
// is of no use. Only an admin may call it.
func (c *Client) SaveSnapshot(ctx context.Context, w io.Writer) error {
	for chunk, err := range failover.Messages(ctx, c.leader, heddlev1.NewAdminServiceClient,
		heddlev1.AdminServiceClient.SaveSnapshot, &heddlev1.SaveSnapshotRequest{}) {
		if err != nil {
			return plain(err)
		}
		if _, err := w.Write(chunk.GetData()); err != nil {
			return err
		}
	}
	return nil
}

// InviteNode returns a secret with which a host can become the node of that name.
// Only an admin may call it.
func (c *Client) InviteNode(ctx context.Context, name string, lifetime time.Duration) (*heddlev1.Invitation, error) {
	return c.admin.InviteNode(ctx, &heddlev1.InviteNodeRequest{Name: name, Lifetime: durationpb.New(lifetime)})
}

// Examine has the leader check every service, and passes on what it finds. Only
// an admin may call it.
func (c *Client) Examine(ctx context.Context, found func(*heddlev1.Examination)) error {
	for part, err := range failover.Messages(ctx, c.leader, heddlev1.NewAdminServiceClient,
		heddlev1.AdminServiceClient.Examine, &heddlev1.ExamineRequest{}) {
		if err != nil {
			return plain(err)
		}
		found(part)
	}
	return nil
}

// Queues lists the queues, each followed by those below it.
func (c *Client) Queues(ctx context.Context) ([]*heddlev1.Queue, error) {
	response, err := c.service.ListQueues(ctx, &heddlev1.ListQueuesRequest{})
	return response.GetQueues(), err
}

// ApplyQueues replaces all the queues. It is for administrators.
func (c *Client) ApplyQueues(ctx context.Context, request *heddlev1.ApplyQueuesRequest) (*heddlev1.ApplyQueuesResponse, error) {
	request = proto.CloneOf(request)
	request.ChangeId = rand.Text()
	return c.service.ApplyQueues(ctx, request)
}

// UpdateApplication moves or reprioritises an application and returns its status.
func (c *Client) UpdateApplication(ctx context.Context, request *heddlev1.UpdateApplicationRequest) (*heddlev1.Application, error) {
	request = proto.CloneOf(request)
	request.ChangeId = rand.Text()
	return c.service.UpdateApplication(ctx, request)
}

// UpdateNode drains, returns, resizes or labels a node and returns its status.
// It is for administrators.
func (c *Client) UpdateNode(ctx context.Context, request *heddlev1.UpdateNodeRequest) (*heddlev1.Node, error) {
	request = proto.CloneOf(request)
	request.ChangeId = rand.Text()
	return c.service.UpdateNode(ctx, request)
}

// RemoveNode makes the cluster forget a node that is lost, or drained and stopped.
// It is for administrators.
func (c *Client) RemoveNode(ctx context.Context, name string) error {
	_, err := c.service.RemoveNode(ctx, &heddlev1.RemoveNodeRequest{Name: name, ChangeId: rand.Text()})
	return err
}
