// Package identity issues and checks the credentials of a cluster: the
// certificates that every connection needs at both ends, and container tokens.
package identity

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/base/lazy"
)

// Role is the kind of party a certificate stands for. No role can act as another.
type Role string

// The roles.
const (
	ResourceManager Role = "resourcemanager"
	Node            Role = "node"
	User            Role = "user"
	Application     Role = "application"
	// Invitee may become the node of the same name, and do nothing else.
	Invitee Role = "invitee"
)

// Identity is who is at one end of a connection.
type Identity struct {
	Role Role
	// Name is the service's or user's name, or the application's id.
	Name string
	// Attempt is the ApplicationMaster that an application's certificate was made for.
	Attempt uint32
	// Proxy is the service user who acts for this one. No certificate states it.
	Proxy string `json:"-"`
}

func (id Identity) String() string { return fmt.Sprintf("%s %s", id.Role, id.Name) }

// A pattern that also counted the letters would take milliseconds to compile.
var userName = lazy.Regexp(`^[\pL\pN_][\pL\pN_.@-]*$`)

// CheckUserName refuses what cannot be a user's name.
func CheckUserName(name string) error {
	if utf8.RuneCountInString(name) > 64 || !userName().MatchString(name) {
		return fmt.Errorf("%.80q is not a user's name: use up to 64 letters, digits and _ . @ -", name)
	}
	return nil
}

const uriScheme = "heddle"

// A Holder is what a certificate says of whom it is for.
type Holder struct {
	Identity
	// Enrolled is when the first of its line of credentials was issued. Renewals
	// and tokens keep it, so that none of them outlives a revocation.
	Enrolled time.Time
	Expires  time.Time

	signed time.Time
	hosts  []string
	keys   string // The authority's fingerprint when it signed.
}

// uri is the form that a certificate carries, as its only URI name.
func (h Holder) uri() *url.URL {
	query := url.Values{"enrolled": {strconv.FormatInt(h.Enrolled.UnixMicro(), 10)}, "keys": {h.keys}}
	if h.Attempt != 0 {
		query.Set("attempt", strconv.FormatUint(uint64(h.Attempt), 10))
	}
	return &url.URL{Scheme: uriScheme, Host: string(h.Role), Path: "/" + h.Name, RawQuery: query.Encode()}
}

// HolderOf reads a certificate, which the caller must have verified.
func HolderOf(certificate *x509.Certificate) (Holder, error) {
	if len(certificate.URIs) != 1 || certificate.URIs[0].Scheme != uriScheme {
		return Holder{}, errors.New("the certificate names no Heddle identity")
	}
	uri := certificate.URIs[0]
	query := uri.Query()
	enrolled, _ := strconv.ParseInt(query.Get("enrolled"), 10, 64) // With none, any revocation covers it.
	h := Holder{
		Identity: Identity{Role: Role(uri.Host), Name: strings.TrimPrefix(uri.Path, "/")},
		Enrolled: time.UnixMicro(enrolled), Expires: certificate.NotAfter,
		signed: certificate.NotBefore.Add(clockAllowance), hosts: slices.Clone(certificate.DNSNames), keys: query.Get("keys"),
	}
	for _, ip := range certificate.IPAddresses {
		h.hosts = append(h.hosts, ip.String())
	}
	if h.Role == Application {
		attempt, err := strconv.ParseUint(query.Get("attempt"), 10, 32)
		if err != nil {
			return Holder{}, fmt.Errorf("the certificate of %s names no attempt", h)
		}
		h.Attempt = uint32(attempt)
	}
	return h, nil
}

// Of is the identity in a certificate, which the caller must have verified.
func Of(certificate *x509.Certificate) (Identity, error) {
	h, err := HolderOf(certificate)
	return h.Identity, err
}
