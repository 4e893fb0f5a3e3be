package identity

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/base/seal"
)

const (
	authorityLifetime = 20 * 365 * 24 * time.Hour
	certificateBlock  = "CERTIFICATE"
	keyBlock          = "PRIVATE KEY"
)

// A signingKey's certificate names its cluster and its place among that cluster's keys.
type signingKey struct {
	certificate *x509.Certificate
	secret      ed25519.PrivateKey
	number      int
}

func newSigningKey(cluster string, number int) (signingKey, error) {
	public, secret, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return signingKey{}, fmt.Errorf("make a signing key: %w", err)
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Heddle cluster authority", Organization: []string{cluster}, SerialNumber: strconv.Itoa(number)},
		NotBefore: now.Add(-clockAllowance), NotAfter: now.Add(authorityLifetime),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, secret)
	if err != nil {
		return signingKey{}, fmt.Errorf("make a signing key: %w", err)
	}
	certificate, err := x509.ParseCertificate(der)
	return signingKey{certificate, secret, number}, err
}

// keyNumber is zero for a name that is not a signing key's.
func keyNumber(name pkix.Name) int {
	number, _ := strconv.Atoi(name.SerialNumber)
	return number
}

// parseSigningKeys reads pairs of a certificate and its key.
func parseSigningKeys(data []byte) (keys []signingKey, _ error) {
	for {
		public, rest := pem.Decode(data)
		if public == nil && bytes.Contains(rest, []byte("-")) {
			return nil, errors.New("it is cut short") // The keys so far would pass for a later step of a rotation.
		}
		if public == nil {
			return keys, nil
		}
		private, rest := pem.Decode(rest)
		if private == nil || public.Type != certificateBlock || private.Type != keyBlock {
			return nil, errors.New("each certificate must be followed by its key")
		}
		certificate, err := x509.ParseCertificate(public.Bytes)
		if err != nil {
			return nil, err
		}
		parsed, err := x509.ParsePKCS8PrivateKey(private.Bytes)
		if err != nil {
			return nil, err
		}
		secret, isEd25519 := parsed.(ed25519.PrivateKey)
		number := keyNumber(certificate.Subject)
		if number < 1 || !isEd25519 || len(certificate.Subject.Organization) != 1 ||
			!secret.Public().(ed25519.PublicKey).Equal(certificate.PublicKey) {
			return nil, errors.New("it has a key that is not a signing key")
		}
		keys, data = append(keys, signingKey{certificate, secret, number}), rest
	}
}

func (k signingKey) derive(purpose string) []byte {
	key, err := hkdf.Key(sha256.New, k.secret.Seed(), nil, purpose, sha256.Size)
	if err != nil {
		panic(err) // Only a length beyond 255 hashes fails.
	}
	return key
}

// A keyring has one key, or two while one replaces the other. The first signs.
type keyring struct {
	keys []signingKey
	// certificates go into all credentials, after their own.
	certificates [][]byte
	fingerprint  string
	// tokenKeys are the signer's, by node. Deriving one costs more than using it.
	tokenKeys sync.Map
	// forBrowsers has the certificates that the signer has issued for them, by host.
	forBrowsers sync.Map
}

func (r *keyring) signer() signingKey { return r.keys[0] }

func (r *keyring) derive(purpose string) (keys [][]byte) {
	for _, k := range r.keys {
		keys = append(keys, k.derive(purpose))
	}
	return keys
}

func (a *Authority) setKeys(keys ...signingKey) error {
	if len(keys) != 1 && len(keys) != 2 {
		return fmt.Errorf("it has %d keys, not one or two", len(keys))
	}
	ring, hash := &keyring{keys: keys}, sha256.New()
	if newer, older := keys[0], keys[len(keys)-1]; newer.number > older.number {
		// With this, those who know only the older key accept what the newer signs.
		bridge, err := x509.CreateCertificate(rand.Reader, newer.certificate, older.certificate, newer.secret.Public(), older.secret)
		if err != nil {
			return err
		}
		ring.certificates = append(ring.certificates, bridge)
	}
	for _, k := range keys {
		ring.certificates = append(ring.certificates, k.certificate.Raw)
		hash.Write(k.certificate.Raw)
	}
	ring.fingerprint = fmt.Sprintf("%.6x", hash.Sum(nil))
	a.keys.Store(ring)
	return nil
}

// AddKey is the first of the three steps that replace the signing key. It makes a
// key that is trusted, and signs nothing yet. ResourceManagers that are one step
// apart accept all that each other make.
func (a *Authority) AddKey() error {
	keys := a.keys.Load().keys
	if a.Rotating() {
		return fmt.Errorf("a key is being replaced already: %s", a)
	}
	added, err := newSigningKey(keys[0].certificate.Subject.Organization[0], keys[0].number+1)
	if err != nil {
		return err
	}
	return a.setKeys(keys[0], added)
}

// UseKey is the second step. The added key signs, and the old one is still trusted.
func (a *Authority) UseKey() error {
	keys := a.keys.Load().keys
	if len(keys) == 1 || keys[0].number > keys[1].number {
		return fmt.Errorf("no added key waits to be used: %s", a)
	}
	return a.setKeys(keys[1], keys[0])
}

// RetireKey is the last step, which voids all that the old key signed.
func (a *Authority) RetireKey() error {
	if !a.MayRetire() {
		return fmt.Errorf("no old key waits to be retired: %s", a)
	}
	return a.setKeys(a.keys.Load().signer())
}

// MayRetire reports whether a new key signs, and the old one is still trusted.
func (a *Authority) MayRetire() bool {
	keys := a.keys.Load().keys
	return len(keys) > 1 && keys[0].number > keys[1].number
}

// SealedBySigner reports whether the key that now signs can open sealed.
func (a *Authority) SealedBySigner(sealed []byte) bool {
	_, err := seal.Open(a.keys.Load().signer().derive(sealPurpose), sealed)
	return err == nil
}

// Rotating reports whether a key has been added, and the old one not yet retired.
func (a *Authority) Rotating() bool { return len(a.keys.Load().keys) > 1 }

// String describes the keys, without their secrets. It changes when they do.
func (a *Authority) String() string {
	ring := a.keys.Load()
	text := fmt.Appendf(nil, "key %d signs", ring.signer().number)
	for _, other := range ring.keys[1:] {
		text = fmt.Appendf(text, ", and key %d is trusted too", other.number)
	}
	return fmt.Sprintf("%s (%s)", text, ring.fingerprint)
}

func encodePEM(key crypto.Signer, certificates ...[]byte) ([]byte, error) {
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encode a key: %w", err)
	}
	var out []byte
	for _, der := range certificates {
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: der})...)
	}
	return append(out, pem.EncodeToMemory(&pem.Block{Type: keyBlock, Bytes: keyDER})...), nil
}
