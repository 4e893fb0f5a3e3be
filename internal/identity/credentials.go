package identity

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
)

// Credentials are one party's certificate and key, with the authority it trusts.
type Credentials struct {
	Identity
	certificate tls.Certificate
	trusted     *x509.CertPool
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
	pair, err := tls.X509KeyPair(data, data)
	if err != nil {
		return nil, fmt.Errorf("read credentials: %w", err)
	}
	id, err := Of(pair.Leaf)
	if err != nil {
		return nil, fmt.Errorf("read credentials: %w", err)
	}
	if len(pair.Certificate) < 2 {
		return nil, errors.New("read credentials: the authority's certificate is missing")
	}
	trusted := x509.NewCertPool()
	for _, der := range pair.Certificate[1:] {
		authority, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, fmt.Errorf("read credentials: %w", err)
		}
		trusted.AddCert(authority)
	}
	pair.Certificate = pair.Certificate[:1]
	return &Credentials{Identity: id, certificate: pair, trusted: trusted}, nil
}

// ServerTLS accepts only callers of this cluster that have one of the roles.
func (c *Credentials) ServerTLS(callers ...Role) *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{c.certificate},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    c.trusted,
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return nil // Only under a ClientAuth that its owner has relaxed.
			}
			return requireRole(state.PeerCertificates[0], callers...)
		},
	}
}

// ClientTLS accepts only a server of this cluster that has the role.
func (c *Credentials) ClientTLS(server Role) *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{c.certificate},
		// The standard check goes by host name. Ours, below, goes by role, so
		// that a service can change its address without a new certificate.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			leaf := state.PeerCertificates[0]
			if _, err := leaf.Verify(x509.VerifyOptions{Roots: c.trusted}); err != nil {
				return fmt.Errorf("the server's certificate is not valid in this cluster: %w", err)
			}
			return requireRole(leaf, server)
		},
	}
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
