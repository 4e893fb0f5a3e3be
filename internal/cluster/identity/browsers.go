package identity

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Browsers accept no Ed25519 signature, so each signing key has a P-256 key derived
// from it, which signs only for them. No party of the cluster trusts that key.
const (
	browserPurpose  = "certificates for browsers"
	browserLifetime = 365 * 24 * time.Hour
)

// BrowserRoots returns, as PEM, a root certificate for each key. Name constraints
// confine them to the hosts, so that a stolen key gives no way into other sites.
func (a *Authority) BrowserRoots(hosts []string) (all []byte, _ error) {
	for _, k := range a.keys.Load().keys {
		root, _, err := k.browserRoot(hosts)
		if err != nil {
			return nil, err
		}
		all = append(all, pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: root.Raw})...)
	}
	return all, nil
}

// BrowserCertificate returns a server's certificate that [Authority.BrowserRoots] verify. It
// stays the same for months, so that a browser that was told to accept it asks no more.
func (a *Authority) BrowserCertificate(host string) (tls.Certificate, error) {
	ring := a.keys.Load()
	if kept, ok := ring.forBrowsers.Load(host); ok && time.Until(kept.(tls.Certificate).Leaf.NotAfter) > browserLifetime/3 {
		return kept.(tls.Certificate), nil
	}
	root, signer, err := ring.signer().browserRoot([]string{host})
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Heddle ResourceManager"},
		NotBefore: time.Now().Add(-clockAllowance), NotAfter: time.Now().Add(browserLifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	addHosts(template, host)
	leaf, err := certify(template, root, key, signer)
	if err != nil {
		return tls.Certificate{}, err
	}
	certificate := tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key, Leaf: leaf}
	ring.forBrowsers.Store(host, certificate)
	return certificate, nil
}

// browserRoot has the same name and key whatever the hosts, so one list may verify what another signed.
func (k signingKey) browserRoot(hosts []string) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), k.derive(browserPurpose))
	if err != nil {
		return nil, nil, fmt.Errorf("derive the key for browsers: %w", err)
	}
	template := &x509.Certificate{
		Subject: pkix.Name{
			CommonName: fmt.Sprintf("Heddle web pages, key %d", k.number), Organization: k.certificate.Subject.Organization,
		},
		NotBefore: k.certificate.NotBefore, NotAfter: k.certificate.NotAfter,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, PermittedDNSDomainsCritical: true,
		KeyUsage: x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if host == "" {
			return nil, nil, errors.New("the address of the web pages has no host")
		}
		if ip, err := netip.ParseAddr(host); err == nil {
			template.PermittedIPRanges = append(template.PermittedIPRanges,
				&net.IPNet{IP: ip.AsSlice(), Mask: net.CIDRMask(ip.BitLen(), ip.BitLen())})
		} else {
			template.PermittedDNSDomains = append(template.PermittedDNSDomains, host)
		}
	}
	// A permitted name includes all below it, which for a host called "dev" or "app" is much of the web.
	for _, name := range template.PermittedDNSDomains {
		if !slices.ContainsFunc(hosts, func(host string) bool { return strings.HasSuffix(strings.ToLower(host), "."+strings.ToLower(name)) }) {
			template.ExcludedDNSDomains = append(template.ExcludedDNSDomains, "."+name)
		}
	}
	// A kind of name that the constraints do not mention is not constrained at all.
	if len(template.PermittedDNSDomains) == 0 {
		template.PermittedDNSDomains = []string{"invalid"} // No such domain can exist: RFC 6761.
	}
	if len(template.PermittedIPRanges) == 0 {
		for _, size := range []int{net.IPv4len, net.IPv6len} {
			template.ExcludedIPRanges = append(template.ExcludedIPRanges, &net.IPNet{IP: make(net.IP, size), Mask: make(net.IPMask, size)})
		}
	}
	root, err := certify(template, template, key, key)
	return root, key, err
}

func certify(template, parent *x509.Certificate, key, signer *ecdsa.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	if err != nil {
		return nil, fmt.Errorf("make a certificate for browsers: %w", err)
	}
	return x509.ParseCertificate(der)
}
