// Package identity issues and checks the credentials of a cluster: the
// certificates that every connection needs at both ends, and container tokens.
package identity

import (
	"fmt"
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
