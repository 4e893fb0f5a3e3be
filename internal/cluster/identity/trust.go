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
	revoked := map[Identity]*heddlev1.Revocation{}
	for role, entries := range map[Role][]*heddlev1.Revocation{User: list.GetUsers(), Node: list.GetNodes()} {
		for _, entry := range entries {
			revoked[Identity{Role: role, Name: entry.GetName()}] = entry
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
	entry := c.current.Load().revoked[Identity{Role: h.Role, Name: h.Name}]
	if at := entry.GetTime().AsTime(); entry != nil && !h.Enrolled.After(at) {
		return fmt.Errorf("the credentials of %s were revoked at %s: an admin can issue new ones", h, at.UTC().Format(time.RFC3339))
	}
	return nil
}

// HonoursProxyFor says why no proxy may act for a user, if that user has been
// revoked. A proxy shows no credentials of the user's, so new ones change nothing.
func (c *Credentials) HonoursProxyFor(user string) error {
	if entry := c.current.Load().revoked[Identity{Role: User, Name: user}]; entry != nil && !entry.GetProxiesAllowed() {
		return fmt.Errorf("%s was revoked at %s, so no proxy may act for that user until an admin runs heddle revoke allow-proxies %[1]s",
			user, entry.GetTime().AsTime().UTC().Format(time.RFC3339))
	}
	return nil
}

// Changed is closed when these credentials or their revocations next change.
func (c *Credentials) Changed() <-chan struct{} { return c.current.Load().superseded }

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
	case !slices.ContainsFunc(caller.VerifiedChains, func(chain []*x509.Certificate) bool {
		return slices.ContainsFunc(roots, chain[len(chain)-1].Equal)
	}):
		return fmt.Errorf("the credentials of %s come from a key that has been retired", h)
	default:
		return c.Honours(h)
	}
}

// AwaitLapse returns when [Credentials.Admits] refuses the caller, or ctx ends.
func (c *Credentials) AwaitLapse(ctx context.Context, caller tls.ConnectionState) {
	for ctx.Err() == nil {
		changed := c.Changed()
		if c.Admits(caller) != nil {
			return
		}
		select {
		case <-changed:
		case <-time.After(time.Until(caller.PeerCertificates[0].NotAfter)):
		case <-ctx.Done():
		}
	}
}
