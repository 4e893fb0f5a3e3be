package identity

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/renameio/v2"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum"
)

// ErrRetiredKey fails a handshake with a server that has moved on to another signing key.
var ErrRetiredKey = errors.New("the signing key of these credentials has been retired: an admin can write new ones with heddle issue")

// Credentials are one party's certificate and key, with whom it trusts. They are
// safe for concurrent use.
type Credentials struct {
	Identity
	// ActFor, if set before first use, is the user for whom a proxy user calls.
	ActFor string

	changing sync.Mutex
	current  atomic.Pointer[standing]
}

// A standing is what credentials are until their next change.
type standing struct {
	holder      Holder
	certificate tls.Certificate
	roots       []*x509.Certificate
	trusted     *x509.CertPool
	revocations *heddlev1.Revocations
	revoked     map[Identity]*heddlev1.Revocation
	superseded  chan struct{}
}

// Load reads a credentials file, which must be that of the given role.
func Load(path string, role Role) (*Credentials, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read credentials: %w", err)
	}
	credentials, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if credentials.Role != role {
		return nil, fmt.Errorf("%s holds the credentials of %s, but those of a %s are needed", path, credentials, role)
	}
	return credentials, nil
}

// Parse reads PEM that holds a certificate, then its authority's, and a key.
func Parse(data []byte) (*Credentials, error) {
	first, err := parseStanding(data)
	if err != nil {
		return nil, fmt.Errorf("read credentials: %w", err)
	}
	c := &Credentials{Identity: first.holder.Identity}
	c.current.Store(first)
	return c, nil
}

func parseStanding(data []byte) (*standing, error) {
	pair, err := tls.X509KeyPair(data, data)
	if err != nil {
		return nil, err
	}
	s := &standing{certificate: pair, trusted: x509.NewCertPool(), superseded: make(chan struct{})}
	if s.holder, err = HolderOf(pair.Leaf); err != nil {
		return nil, err
	}
	s.certificate.Certificate = [][]byte{pair.Leaf.Raw}
	for _, der := range pair.Certificate[1:] {
		switch authority, err := x509.ParseCertificate(der); {
		case err != nil:
			return nil, err
		case bytes.Equal(authority.RawIssuer, authority.RawSubject):
			s.roots = append(s.roots, authority)
			s.trusted.AddCert(authority)
		default: // It leads from a newer signing key to an older one, for peers who know only that.
			s.certificate.Certificate = append(s.certificate.Certificate, der)
		}
	}
	if len(s.roots) == 0 {
		return nil, errors.New("the authority's certificate is missing")
	}
	return s, nil
}

// Holder is what the present certificate says.
func (c *Credentials) Holder() Holder { return c.current.Load().holder }

// Replace puts renewed credentials in place, for the connections made from now on.
func (c *Credentials) Replace(data []byte) error {
	renewed, err := parseStanding(data)
	if err != nil {
		return fmt.Errorf("read renewed credentials: %w", err)
	}
	if renewed.holder.Identity != c.Identity {
		return fmt.Errorf("the renewed credentials are those of %s, not of %s", renewed.holder, c)
	}
	c.change(func(next *standing) {
		renewed.revocations, renewed.revoked = next.revocations, next.revoked
		*next = *renewed
	})
	return nil
}

func (c *Credentials) change(edit func(next *standing)) {
	c.changing.Lock()
	defer c.changing.Unlock()
	next := *c.current.Load()
	edit(&next)
	next.superseded = make(chan struct{})
	close(c.current.Swap(&next).superseded)
}

// ServerTLS accepts only callers of this cluster that have one of the roles.
// Like [Credentials.ClientTLS], it does not follow later changes.
func (c *Credentials) ServerTLS(callers ...Role) *tls.Config {
	now := c.current.Load()
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{now.certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    now.trusted,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return nil // Only under a ClientAuth that its owner has relaxed.
			}
			return requireRole(state.PeerCertificates[0], callers...)
		},
	}
}

// ClientTLS accepts only a server of this cluster that has the role, and of
// applications only this one.
func (c *Credentials) ClientTLS(server Role) *tls.Config {
	now := c.current.Load()
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{now.certificate},
		// The standard check goes by host name. Ours, below, goes by role, so
		// that a service can change its address without a new certificate.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if now.retiredBy(state.PeerCertificates) {
				return ErrRetiredKey
			}
			leaf, bridges := state.PeerCertificates[0], x509.NewCertPool()
			for _, bridge := range state.PeerCertificates[1:] {
				bridges.AddCert(bridge)
			}
			if _, err := leaf.Verify(x509.VerifyOptions{Roots: now.trusted, Intermediates: bridges}); err != nil {
				return fmt.Errorf("the server's certificate is not valid in this cluster: %w", err)
			}
			// Any user's task can take over the port of an ApplicationMaster that has ended.
			if id, _ := Of(leaf); id.Role == Application && c.Role == Application && id.Name != c.Name {
				return fmt.Errorf("the server is %s, not %s", id, c)
			}
			return requireRole(leaf, server)
		},
	}
}

// ClientTLSFor is [Credentials.ClientTLS] that accepts only the server of this name.
func (c *Credentials) ClientTLSFor(server Identity) *tls.Config {
	config := c.ClientTLS(server.Role)
	verify := config.VerifyConnection
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := verify(state); err != nil {
			return err
		}
		if id, _ := Of(state.PeerCertificates[0]); id.Name != server.Name {
			return fmt.Errorf("the server is %s, not %s", id, server)
		}
		return nil
	}
	return config
}

// retiredBy reports whether a server's chain claims to be of this cluster, and only
// of later keys than the one that signed these credentials. One that still trusts
// that key shows a bridge from it.
func (s *standing) retiredBy(chain []*x509.Certificate) bool {
	own := s.certificate.Leaf.Issuer
	return !slices.ContainsFunc(chain, func(link *x509.Certificate) bool {
		return !slices.Equal(link.Issuer.Organization, own.Organization) || keyNumber(link.Issuer) <= keyNumber(own)
	})
}

func requireRole(certificate *x509.Certificate, roles ...Role) error {
	id, err := Of(certificate)
	if err != nil {
		return err
	}
	if !slices.Contains(roles, id.Role) {
		return fmt.Errorf("the peer is %s, not one of %v", id, roles)
	}
	return nil
}

// A node keeps its renewals with its state, since it may not write to its configuration.
const renewalFile = "credentials.pem"

// SaveRenewal stores a node's renewed credentials for [LoadNode].
func SaveRenewal(stateDir string, data []byte) error {
	return renameio.WriteFile(filepath.Join(stateDir, renewalFile), checksum.Line.Add(data), 0o600)
}

// LoadNode reads the credentials that a node was issued, or their latest renewal.
func LoadNode(path, stateDir string) (*Credentials, error) {
	issued, err := Load(path, Node)
	if err != nil {
		return nil, err
	}
	renewed, err := loadRenewal(filepath.Join(stateDir, renewalFile))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return issued, nil
	case err != nil:
		return nil, err
	case renewed.Identity == issued.Identity && renewed.Holder().Enrolled.Equal(issued.Holder().Enrolled):
		return renewed, nil
	default:
		return issued, nil
	}
}

func loadRenewal(path string) (renewed *Credentials, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if data, err = checksum.Line.VerifyUnless("-----BEGIN", data); err == nil {
		renewed, err = Parse(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w: remove it, and if the node is then refused, issue it new credentials", path, checksum.ErrDamaged)
	}
	return renewed, nil
}
