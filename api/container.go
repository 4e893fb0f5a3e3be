package api

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

const (
	contextVariable = "HEDDLE_CONTAINER"
	nodeRetryPause  = 100 * time.Millisecond
	nodeTimeout     = 30 * time.Second
)

// A Container is a program's view of the container it runs in, and its way to
// the cluster's nodes. It is safe for concurrent use.
type Container struct {
	context     *heddlev1.ContainerContext
	credentials *identity.Credentials
	timeout     time.Duration

	mu    sync.Mutex
	nodes map[nodeKey]*grpc.ClientConn
}

type nodeKey struct{ name, address string }

// CurrentContainer returns the container that this process runs in.
func CurrentContainer() (*Container, error) {
	path := os.Getenv(contextVariable)
	if path == "" {
		return nil, fmt.Errorf("this program must run in a Heddle container, but %s is not set", contextVariable)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the container's context: %w", err)
	}
	c := &Container{context: new(heddlev1.ContainerContext), timeout: nodeTimeout, nodes: map[nodeKey]*grpc.ClientConn{}}
	if err := proto.Unmarshal(data, c.context); err != nil {
		return nil, fmt.Errorf("read the container's context in %s: %w", path, err)
	}
	if c.credentials, err = identity.Parse(c.context.GetCredentials()); err != nil {
		return nil, fmt.Errorf("read the container's credentials in %s: %w", path, err)
	}
	return c, nil
}

// Context is what the NodeManager has told the container about itself.
func (c *Container) Context() *heddlev1.ContainerContext { return c.context }

// Node returns a client of a NodeManager that acts for this container's
// application. Whoever answers at the node's address must have the node's name.
// Clients of one node share a connection, which is opened in the background.
func (c *Container) Node(node *heddlev1.NodeRef) (heddlev1.NodeServiceClient, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := nodeKey{node.GetName(), node.GetAddress()}
	conn, ok := c.nodes[key]
	if !ok {
		var err error
		if conn, err = rpc.DialNamed(key.address, c.credentials, identity.Identity{Role: identity.Node, Name: key.name}); err != nil {
			return nil, err
		}
		conn.Connect()
		c.nodes[key] = conn
	}
	return heddlev1.NewNodeServiceClient(conn), nil
}

// Close closes the connections to nodes.
func (c *Container) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, conn := range c.nodes {
		errs = append(errs, conn.Close())
	}
	clear(c.nodes)
	return errors.Join(errs...)
}

// callNode repeats a call until the node answers or ctx ends, since a
// NodeManager may restart while its containers run.
func (c *Container) callNode(ctx context.Context, node *heddlev1.NodeRef, call func(heddlev1.NodeServiceClient) error) error {
	client, err := c.Node(node)
	if err != nil {
		return err
	}
	for {
		if err = call(client); status.Code(err) != codes.Unavailable {
			return plain(err)
		}
		if retry.Sleep(ctx, nodeRetryPause) != nil {
			return fmt.Errorf("node %s does not answer: %w", node.GetName(), plain(err))
		}
	}
}

// tryNode is callNode that gives up on a node that stays out of reach. The
// ResourceManager may still hear from it, and then nothing else ends the wait.
func (c *Container) tryNode(ctx context.Context, node *heddlev1.NodeRef, call func(heddlev1.NodeServiceClient) error) error {
	firstRefusal := sync.OnceValue(time.Now)
	return c.callNode(ctx, node, func(client heddlev1.NodeServiceClient) error {
		err := call(client)
		if status.Code(err) == codes.Unavailable && time.Since(firstRefusal()) >= c.timeout {
			return fmt.Errorf("the ApplicationMaster could not reach %s for %v: %s", node.GetAddress(), c.timeout, status.Convert(err).Message())
		}
		return err
	})
}
