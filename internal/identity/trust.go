package identity

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
)

// SetRevocations replaces the list of those whom these credentials refuse.
func (c *Credentials) SetRevocations(list *heddlev1.Revocations) {
	if list == c.Revocations() {
		return
	}
	revoked := map[Identity]time.Time{}
	for role, entries := range map[Role][]*heddlev1.Revocation{User: list.GetUsers(), Node: list.GetNodes()} {
		for _, entry := range entries {
			revoked[Identity{Role: role, Name: entry.GetName()}] = entry.GetTime().AsTime()
		}
	}
	c.change(func(next *standing) { next.revocations, next.revoked = list, revoked })
}

// Revocations is the list that was last set, which nobody may change.
func (c *Credentials) Revocations() *heddlev1.Revocations { return c.current.Load().revocations }

// Honours says why a holder's credentials are void, if they have been revoked.
func (c *Credentials) Honours(h Holder) error {
	if h.Role == Invitee {
		h.Role = Node // Revoking a node also withdraws its invitations.
	}
	if at, revoked := c.current.Load().revoked[Identity{Role: h.Role, Name: h.Name}]; revoked && !h.Enrolled.After(at) {
		return fmt.Errorf("the credentials of %s were revoked at %s: an admin can issue new ones", h, at.UTC().Format(time.RFC3339))
	}
	return nil
}

// Admits checks a caller's certificate again, since much can change after a handshake.
func (c *Credentials) Admits(caller tls.ConnectionState) error {
	if len(caller.VerifiedChains) == 0 {
		return errors.New("the caller showed no certificate")
	}
	h, err := HolderOf(caller.PeerCertificates[0])
	roots := c.current.Load().roots
	switch {
	case err != nil:
		return err
	case !time.Now().Before(h.Expires):
		return fmt.Errorf("the credentials of %s have expired", h)
	case !slices.ContainsFunc(caller.VerifiedChains, func(chain []*x509.Certificate) bool { return slices.ContainsFunc(roots, chain[len(chain)-1].Equal) }):
		return fmt.Errorf("the credentials of %s come from a key that has been retired", h)
	default:
		return c.Honours(h)
	}
}

// AwaitLapse returns when [Credentials.Admits] refuses the caller, or ctx ends.
func (c *Credentials) AwaitLapse(ctx context.Context, caller tls.ConnectionState) {
	for ctx.Err() == nil {
		superseded := c.current.Load().superseded
		if c.Admits(caller) != nil {
			return
		}
		select {
		case <-superseded:
		case <-time.After(time.Until(caller.PeerCertificates[0].NotAfter)):
		case <-ctx.Done():
		}
	}
}
