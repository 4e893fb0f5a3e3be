package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/heddle/heddle/internal/base/seal"
)

const (
	// ServiceLifetime is how long a service's first credentials last.
	ServiceLifetime = 10 * 365 * 24 * time.Hour
	// Certificates are backdated so that a host whose clock is behind accepts them.
	clockAllowance = time.Hour

	tokenPurpose = "container tokens of "
	sealPurpose  = "stored secrets"
)

// Authority signs a cluster's certificates. ResourceManagers hold it, because
// each application attempt gets a certificate of its own. It is safe for
// concurrent use.
type Authority struct{ keys atomic.Pointer[keyring] }

// NewAuthority makes the authority of a new cluster.
func NewAuthority() (*Authority, error) {
	key, err := newSigningKey(rand.Text(), 1)
	if err != nil {
		return nil, err
	}
	a := new(Authority)
	return a, a.setKeys(key)
}

// LoadAuthority reads a file that holds what [Authority.PEM] returned.
func LoadAuthority(path string) (*Authority, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the authority: %w", err)
	}
	keys, err := parseSigningKeys(data)
	a := new(Authority)
	if err == nil {
		err = a.setKeys(keys...)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a cluster's authority: %w", path, err)
	}
	return a, nil
}

// Reload takes over the keys in a file of the same cluster.
func (a *Authority) Reload(path string) error {
	ring, err := a.readKeys(path)
	if err == nil && ring.fingerprint != a.keys.Load().fingerprint {
		a.keys.Store(ring)
	}
	return err
}

// CheckFile says why [Authority.Reload] would refuse a file.
func (a *Authority) CheckFile(path string) error {
	_, err := a.readKeys(path)
	return err
}

func (a *Authority) readKeys(path string) (*keyring, error) {
	loaded, err := LoadAuthority(path)
	if err != nil {
		return nil, err
	}
	ring := loaded.keys.Load()
	if !a.sameCluster(ring.signer().certificate) {
		return nil, fmt.Errorf("%s now holds the authority of another cluster", path)
	}
	return ring, nil
}

// PEM is the authority's certificates and secret keys.
func (a *Authority) PEM() (all []byte, _ error) {
	for _, k := range a.keys.Load().keys {
		encoded, err := encodePEM(k.secret, k.certificate.Raw)
		if err != nil {
			return nil, err
		}
		all = append(all, encoded...)
	}
	return all, nil
}

// Issue makes credentials for id, in the form that [Parse] reads. Heddle's own
// peers go by the identity; hosts are for other programs, such as Prometheus.
func (a *Authority) Issue(id Identity, lifetime time.Duration, hosts ...string) ([]byte, error) {
	now := time.Now()
	return a.IssueTo(Holder{Identity: id, Enrolled: now, Expires: now.Add(lifetime), hosts: hosts})
}

// IssueTo makes further credentials for a holder, which are revoked along with its others.
func (a *Authority) IssueTo(h Holder) ([]byte, error) {
	// The first use of an Ed25519 key costs each process milliseconds of tables.
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("issue credentials for %s: %w", h, err)
	}
	ring := a.keys.Load()
	h.keys = ring.fingerprint
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: h.Name},
		NotBefore: time.Now().Add(-clockAllowance), NotAfter: h.Expires,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		URIs:        []*url.URL{h.uri()},
	}
	addHosts(template, h.hosts...)
	der, err := x509.CreateCertificate(rand.Reader, template, ring.signer().certificate, key.Public(), ring.signer().secret)
	if err != nil {
		return nil, fmt.Errorf("issue credentials for %s: %w", h, err)
	}
	return encodePEM(key, append([][]byte{der}, ring.certificates...)...)
}

func addHosts(template *x509.Certificate, hosts ...string) {
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
}

// Renew makes credentials that last as long again, if a service's are in the last
// third of their life or date from other keys. Otherwise it returns none.
func (a *Authority) Renew(h Holder) ([]byte, error) {
	life := h.Expires.Sub(h.signed)
	if h.keys == a.keys.Load().fingerprint && time.Until(h.Expires) > life/3 {
		return nil, nil
	}
	h.Expires = time.Now().Add(life)
	return a.IssueTo(h)
}

// Refresh renews credentials in place, if that is due.
func (a *Authority) Refresh(credentials *Credentials) error {
	renewed, err := a.Renew(credentials.Holder())
	if renewed == nil {
		return err
	}
	return credentials.Replace(renewed)
}

// Issued reports whether credentials are of this authority's cluster, even if the
// key that signed them has been retired.
func (a *Authority) Issued(credentials *Credentials) bool {
	return a.sameCluster(credentials.current.Load().certificate.Leaf)
}

// Cluster is the random name that the cluster's signing keys share.
func (a *Authority) Cluster() string {
	return a.keys.Load().signer().certificate.Subject.Organization[0]
}

func (a *Authority) sameCluster(certificate *x509.Certificate) bool {
	return slices.Equal(certificate.Issuer.Organization, a.keys.Load().signer().certificate.Subject.Organization)
}

// TokenKey derives the key of one node's container tokens. Every ResourceManager
// derives the same one, so no secret has to be replicated. It changes with the
// signing key, so callers must not keep it.
func (a *Authority) TokenKey(node string) TokenKey {
	ring := a.keys.Load()
	key, known := ring.tokenKeys.Load(node)
	if !known {
		key = TokenKey(ring.signer().derive(tokenPurpose + node))
		ring.tokenKeys.Store(node, key)
	}
	return key.(TokenKey)
}

// TokenKeys is [Authority.TokenKey] for each key that may have signed a token.
func (a *Authority) TokenKeys(node string) [][]byte {
	return a.keys.Load().derive(tokenPurpose + node)
}

// Seal encrypts secrets for storage.
func (a *Authority) Seal(data []byte) []byte {
	return seal.Seal(a.keys.Load().signer().derive(sealPurpose), data)
}

// Open undoes [Authority.Seal], unless the key of that time has been retired.
func (a *Authority) Open(sealed []byte) (data []byte, err error) {
	for _, key := range a.keys.Load().derive(sealPurpose) {
		if data, err = seal.Open(key, sealed); err == nil {
			break
		}
	}
	return data, err
}
