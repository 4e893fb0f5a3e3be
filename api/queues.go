package api

import (
	"context"
	"crypto/rand"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
)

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
