// Package checkup holds the checks behind heddle doctor that more than one
// party makes. Each gives a finding that says what to fix.
package checkup

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
)

// Timeout bounds each check that waits for another machine.
const Timeout = 5 * time.Second

const (
	// Beyond noticeableSkew the times in logs and reports mislead.
	noticeableSkew = 2 * time.Second
	// harmfulSkew is where sign-in links, the shortest-lived of tokens, stop working.
	harmfulSkew  = 2 * time.Minute
	expiryNotice = 14 * 24 * time.Hour
	maxProblem   = 2 << 10
)

// A Check is a kind of finding.
type Check string

// The checks, in the order in which they are shown.
const (
	Configuration Check = "configuration"
	Reachability  Check = "reachability"
	Members       Check = "members"
	Releases      Check = "releases"
	Clocks        Check = "clocks"
	Certificates  Check = "certificates"
	Kerberos      Check = "kerberos"
	Store         Check = "store"
	Data          Check = "data"
	Health        Check = "health"
	Isolation     Check = "isolation"
)

// Order sorts findings by their checks. One of a later release goes first.
func Order(a, b *heddlev1.Finding) int {
	checks := []Check{Configuration, Reachability, Members, Releases, Clocks, Certificates, Kerberos, Store, Data, Health, Isolation}
	return slices.Index(checks, Check(a.GetCheck())) - slices.Index(checks, Check(b.GetCheck()))
}

// Pass finds nothing wrong.
func (c Check) Pass(subject string) *heddlev1.Finding {
	return &heddlev1.Finding{Check: string(c), Subject: subject, Severity: heddlev1.Severity_SEVERITY_OK}
}

// Warn finds something that the cluster works in spite of.
func (c Check) Warn(subject, problem, fix string) *heddlev1.Finding {
	return &heddlev1.Finding{
		Check: string(c), Subject: subject, Severity: heddlev1.Severity_SEVERITY_WARNING, Problem: clip.Text(problem, maxProblem), Fix: fix,
	}
}

// Fail finds something that stops work.
func (c Check) Fail(subject, problem, fix string) *heddlev1.Finding {
	finding := c.Warn(subject, problem, fix)
	finding.Severity = heddlev1.Severity_SEVERITY_FAILURE
	return finding
}

// Judge fails on an error, and otherwise passes.
func (c Check) Judge(subject string, err error, fix string) *heddlev1.Finding {
	if err != nil {
		return c.Fail(subject, err.Error(), fix)
	}
	return c.Pass(subject)
}

// Lasting returns the error of a check only if it outlasts an election.
func Lasting(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout/2)
	defer cancel()
	for ; ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil || ctx.Err() != nil {
			return err
		}
	}
}

// Skew is how far a clock that was read between asked and answered must be
// ahead of the asker's. A slow answer only makes it smaller.
func Skew(asked, read, answered time.Time) time.Duration {
	return max(read.Sub(answered), 0) + min(read.Sub(asked), 0)
}

// Clock judges a clock that is ahead of the leader's by skew.
func Clock(subject string, skew time.Duration) *heddlev1.Finding {
	const fix = "Keep every host's clock in step, as with chrony or systemd-timesyncd."
	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	switch problem := fmt.Sprintf("its clock is %v %s the leader's", skew.Abs().Round(time.Second), direction); {
	case skew.Abs() >= harmfulSkew:
		return Clocks.Fail(subject, problem, fix)
	case skew.Abs() >= noticeableSkew:
		return Clocks.Warn(subject, problem, fix)
	default:
		return Clocks.Pass(subject)
	}
}

// Expiry judges when a certificate ends.
func Expiry(subject string, expires, now time.Time) *heddlev1.Finding {
	const fix = "Renew it, or write new credentials with heddle issue."
	switch when := expires.UTC().Format(time.RFC3339); {
	case now.After(expires):
		return Certificates.Fail(subject, "its certificate expired at "+when, fix)
	case expires.Sub(now) < expiryNotice:
		return Certificates.Warn(subject, "its certificate expires at "+when, fix)
	default:
		return Certificates.Pass(subject)
	}
}

// Secret finds fault with a key's file that other accounts can read, and is otherwise nil.
func Secret(subject, path string) *heddlev1.Finding {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o077 != 0 {
		return Certificates.Warn(subject, "other accounts can read the key in "+path, "Run chmod 600 on that file.")
	}
	return nil
}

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
