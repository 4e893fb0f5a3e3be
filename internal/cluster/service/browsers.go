package service

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"time"
)

// forBrowsers returns what gives a handshake a certificate that browsers can use,
// since none accepts the cluster's Ed25519 signatures: the configured one, that of
// [Endpoint.ForBrowsers], or else a self-signed one, about which they will warn.
func (e Endpoint) forBrowsers() (func(*tls.ClientHelloInfo, *tls.Config), error) {
	if path := e.Config.Certificate; path != "" {
		pair, err := tls.LoadX509KeyPair(path, path)
		if err != nil {
			return nil, fmt.Errorf("http.certificate: %w", err)
		}
		return func(_ *tls.ClientHelloInfo, config *tls.Config) { config.Certificates = []tls.Certificate{pair} }, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Heddle " + e.Credentials.Name}, NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(1, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return func(hello *tls.ClientHelloInfo, config *tls.Config) {
		if slices.Contains(hello.SignatureSchemes, tls.Ed25519) {
			return
		}
		config.Certificates = []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}
		if e.ForBrowsers != nil {
			// It fails for a service that does not know its own host's name.
			if signed, err := e.ForBrowsers(); err == nil {
				config.Certificates[0] = signed
			}
		}
	}, nil
}
