// Package identity issues and checks the credentials of a cluster: the
// certificates that every connection needs at both ends, and container tokens.
package identity

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// Role is the kind of party a certificate stands for. No role can act as another.
type Role string

// The roles.
const (
	ResourceManager Role = "resourcemanager"
	Node            Role = "node"
	User            Role = "user"
	Application     Role = "application"
)

// Identity is who is at one end of a connection.
type Identity struct {
	Role Role
	// Name is the service's or user's name, or the application's id.
	Name string
	// Attempt is the ApplicationMaster that an application's certificate was made for.
	Attempt uint32
}

func (id Identity) String() string { return fmt.Sprintf("%s %s", id.Role, id.Name) }

const uriScheme = "heddle"

// uri is the form that a certificate carries, as its only URI name.
func (id Identity) uri() *url.URL {
	uri := &url.URL{Scheme: uriScheme, Host: string(id.Role), Path: "/" + id.Name}
	if id.Attempt != 0 {
		uri.RawQuery = url.Values{"attempt": {strconv.FormatUint(uint64(id.Attempt), 10)}}.Encode()
	}
	return uri
}

// Of reads the identity in a certificate, which the caller must have verified.
func Of(certificate *x509.Certificate) (Identity, error) {
	if len(certificate.URIs) != 1 || certificate.URIs[0].Scheme != uriScheme {
		return Identity{}, errors.New("the certificate names no Heddle identity")
	}
	uri := certificate.URIs[0]
	id := Identity{Role: Role(uri.Host), Name: strings.TrimPrefix(uri.Path, "/")}
	if id.Role == Application {
		attempt, err := strconv.ParseUint(uri.Query().Get("attempt"), 10, 32)
		if err != nil {
			return Identity{}, fmt.Errorf("the certificate of %s names no attempt", id)
		}
		id.Attempt = uint32(attempt)
	}
	return id, nil
}
