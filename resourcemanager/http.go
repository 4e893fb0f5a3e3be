package resourcemanager

import (
	"context"
	"net/http"
	"sync"

	"github.com/heddle/heddle/internal/cluster/service"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
	"github.com/heddle/heddle/resourcemanager/internal/rest"
)

// serveHTTP adds the web pages and the REST API to what every service has.
func (p *process) serveHTTP(ctx context.Context, endpoint service.Endpoint) error {
	toLeader := gateway.New(p.Authority, p.Credentials, p.Members)
	defer toLeader.Close()

	ctx, cancel := context.WithCancel(ctx)
	var sampling sync.WaitGroup
	defer sampling.Wait()
	defer cancel()

	routes := http.NewServeMux()
	if p.config.Pages != nil {
		sample := p.config.Pages(routes, toLeader, p.Credentials.Name, p.Members)
		sampling.Go(func() { sample(ctx) })
	}
	rest.Register(routes, toLeader)
	endpoint.Others = http.NewCrossOriginProtection().Handler(routes)
	endpoint.ForBrowsers = p.BrowserCertificate
	// Raft does not store how much is committed, so it has that from a leader.
	endpoint.KnowsRevocations = func() bool { return p.Raft.Status().Committed > 0 }
	return endpoint.Serve(ctx, p.httpListener)
}
