package identity

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"time"
)

const (
	authorityLifetime = 20 * 365 * 24 * time.Hour
	// Certificates are backdated so that a host whose clock is behind accepts them.
	clockAllowance = time.Hour
)

// Authority signs a cluster's certificates. ResourceManagers hold it, because
// each application attempt gets a certificate of its own.
type Authority struct {
	certificate *x509.Certificate
	key         ed25519.PrivateKey
}

// NewAuthority makes the authority of a new cluster.
func NewAuthority() (*Authority, error) {
	public, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make an authority: %w", err)
	}
	template := newTemplate("Heddle cluster authority", authorityLifetime)
	template.IsCA, template.BasicConstraintsValid, template.MaxPathLenZero = true, true, true
	template.KeyUsage = x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	if err != nil {
		return nil, fmt.Errorf("make an authority: %w", err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("make an authority: %w", err)
	}
	return &Authority{certificate: certificate, key: key}, nil
}

// LoadAuthority reads a file that holds what [Authority.PEM] returned.
func LoadAuthority(path string) (*Authority, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the authority: %w", err)
	}
	pair, err := tls.X509KeyPair(data, data)
	if err != nil {
		return nil, fmt.Errorf("read the authority %s: %w", path, err)
	}
	key, isEd25519 := pair.PrivateKey.(ed25519.PrivateKey)
	if !isEd25519 || !pair.Leaf.IsCA {
		return nil, fmt.Errorf("%s is not a cluster's authority", path)
	}
	return &Authority{certificate: pair.Leaf, key: key}, nil
}

// PEM is the authority's certificate and secret key.
func (a *Authority) PEM() ([]byte, error) { return encodePEM(a.key, a.certificate.Raw) }

// Issue makes credentials for id, in the form that [Parse] reads. Heddle's own
// peers go by the identity; hosts are for other programs, such as Prometheus.
func (a *Authority) Issue(id Identity, lifetime time.Duration, hosts ...string) ([]byte, error) {
	public, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("issue credentials for %s: %w", id, err)
	}
	template := newTemplate(id.Name, lifetime)
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth}
	template.URIs = append(template.URIs, id.uri())
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, public, a.key)
	if err != nil {
		return nil, fmt.Errorf("issue credentials for %s: %w", id, err)
	}
	return encodePEM(key, der, a.certificate.Raw)
}

// Issued reports whether credentials come from this authority.
func (a *Authority) Issued(credentials *Credentials) bool {
	return credentials.certificate.Leaf.CheckSignatureFrom(a.certificate) == nil
}

// TokenKey derives the key of one node's container tokens. Every ResourceManager
// derives the same one, so no secret has to be replicated.
func (a *Authority) TokenKey(node string) TokenKey { return a.deriveKey("container tokens of " + node) }

func (a *Authority) deriveKey(purpose string) []byte {
	key, err := hkdf.Key(sha256.New, a.key.Seed(), nil, purpose, sha256.Size)
	if err != nil {
		panic(err) // Only a length beyond 255 hashes fails.
	}
	return key
}

func newTemplate(name string, lifetime time.Duration) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: now.Add(-clockAllowance),
		NotAfter:  now.Add(lifetime),
	}
}

func encodePEM(key ed25519.PrivateKey, certificates ...[]byte) ([]byte, error) {
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encode a key: %w", err)
	}
	var out []byte
	for _, der := range certificates {
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return append(out, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...), nil
}
