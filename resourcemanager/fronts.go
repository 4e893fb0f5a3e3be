package resourcemanager

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/heddle/heddle/internal/hadoop/yarnterms"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

// listenForYARN takes the front's port, if the front is on.
func (p *process) listenForYARN(ports *ports) (err error) {
	if ports.yarnAddress == "" {
		return nil
	}
	if p.config.ServeYARN == nil {
		return errors.New("yarn.listen is set, but this program has no YARN front")
	}
	if p.yarnListener, err = net.Listen("tcp", ports.yarnAddress); err != nil {
		return fmt.Errorf("yarn.listen: %w", err)
	}
	ports.yarnAddress = p.yarnListener.Addr().String()
	host, _, _ := net.SplitHostPort(p.members[p.self].Address) // Both have been checked or come from a listener.
	_, port, _ := net.SplitHostPort(ports.yarnAddress)
	p.fronts = map[string]string{yarnterms.Front: net.JoinHostPort(host, port)}
	return nil
}

func (p *process) serveYARN(ctx context.Context, metrics prometheus.Registerer) error {
	toLeader := gateway.New(p.Authority, p.Credentials, p.Members)
	defer toLeader.Close()
	p.Log.Info("serving YARN's protocols", "address", p.yarnListener.Addr().String())
	return p.config.ServeYARN(ctx, p.yarnListener, gateway.Host{
		Gateway: toLeader, Authority: p.Authority, PagesURL: p.members[p.self].HTTPURL, Metrics: metrics, Log: p.Log, Audit: p.Audit,
	})
}
