package checkup

import (
	"context"
	"fmt"
	"net"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
)

func listening(ctx context.Context, subject, address string) *heddlev1.Finding {
	conn, err := (&net.Dialer{Timeout: Timeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return Reachability.Warn(subject, fmt.Sprintf("it cannot reach the ResourceManager at %s: %v", address, err),
			"Start that one and open its port to this host, or if it has been removed, take it out of resourceManagers.")
	}
	conn.Close()
	return Reachability.Pass(subject)
}

// AllListening judges whether anything takes connections at each address of a ResourceManager.
func AllListening(ctx context.Context, subject string, addresses []string) []*heddlev1.Finding {
	findings := make([]*heddlev1.Finding, len(addresses))
	var dialling sync.WaitGroup
	for i, address := range addresses {
		dialling.Go(func() { findings[i] = listening(ctx, subject, address) })
	}
	dialling.Wait()
	return findings
}

// Trusted judges whether a node and the ResourceManagers that are up accept each
// other's certificates. A hello that says nothing is refused only after that.
func Trusted(ctx context.Context, subject string, addresses []string, node *identity.Credentials) *heddlev1.Finding {
	leader, err := failover.Dial(addresses, node)
	if err == nil {
		defer leader.Close()
		ctx, cancel := context.WithTimeout(ctx, Timeout)
		defer cancel()
		_, err = failover.Call(ctx, leader, func(ctx context.Context, conn grpc.ClientConnInterface) (*heddlev1.NodeOrders, error) {
			stream, err := heddlev1.NewTrackerServiceClient(conn).Connect(ctx)
			if err != nil {
				return nil, err
			}
			_ = stream.Send(new(heddlev1.NodeReport)) // Recv has the cause of any failure.
			return stream.Recv()
		})
	}
	if status.Code(err) == codes.InvalidArgument {
		return Reachability.Pass(subject)
	}
	return Reachability.Fail(subject, "no leader takes the node's call: "+status.Convert(err).Message(),
		"Check that a majority of the ResourceManagers run, and that the node's credentials are this cluster's.")
}
