// Package nodetoken makes and checks the tokens that a Java ApplicationMaster shows to a node's YARN front.
//
// Both kinds are derived from the token of a Heddle grant, which the ApplicationMaster in Go has from the leader
// and the node can compute from its keys. So nothing is stored, and nobody is asked. Java never sees the
// grant's token, and cannot make or prolong these.
package nodetoken

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
)

// Lifetime is how long a node token should last.
const Lifetime = 24 * time.Hour

const maxIdentifier = 2 << 10

// ErrInvalid says nothing of the reason, to a caller that has proved nothing.
var ErrInvalid = errors.New("the token is not one of this node's")

// header begins an identifier, and the grant's container follows it.
type header struct {
	// Fingerprint tells which of the node's keys signed the grant. A login can try only one password.
	Fingerprint [8]byte
	Attempt     uint32
	Expires     int64
}

// Claims are what a token says.
type Claims struct {
	// Container is that of the grant. A node token is not limited to it.
	Container *heddlev1.Container
	// Attempt is the holder's, which may have kept the container from an earlier one.
	Attempt uint32
	// Expires is set in a node token. A container's is good while its grant is.
	Expires time.Time
}

// ForNode makes the token with which an attempt logs in to the node of a grant.
func ForNode(grant *heddlev1.Grant, attempt uint32, expires time.Time) token.Token {
	return derive(yarn.NodeTokenKind, grant, header{Attempt: attempt, Expires: expires.Unix()})
}

// ForContainer makes the token that starts a grant's container.
func ForContainer(grant *heddlev1.Grant) token.Token {
	return derive(yarn.ContainerTokenKind, grant, header{Attempt: grant.GetContainer().GetAttempt()})
}

func derive(kind string, grant *heddlev1.Grant, h header) token.Token {
	c := grant.GetContainer()
	signed := &heddlev1.Container{
		Id: c.GetId(), ApplicationId: c.GetApplicationId(), Attempt: c.GetAttempt(), User: c.GetUser(), Resources: c.GetResources(),
		Node: &heddlev1.NodeRef{Name: c.GetNode().GetName(), Incarnation: c.GetNode().GetIncarnation()},
	}
	h.Fingerprint = fingerprint(grant.GetToken())
	identifier, _ := binary.Append(nil, binary.BigEndian, h)                 // Its size is fixed.
	identifier, _ = proto.MarshalOptions{}.MarshalAppend(identifier, signed) // Its fields have come as protobuf.
	return token.Token{
		Identifier: identifier, Password: sign(grant.GetToken(), kind, identifier), Kind: kind, Service: c.GetNode().GetFronts()[yarn.Front],
	}
}

func sign(grantToken []byte, purpose string, text []byte) []byte {
	mac := hmac.New(sha256.New, grantToken)
	mac.Write([]byte(purpose + "\x00"))
	mac.Write(text)
	return mac.Sum(nil)
}

func fingerprint(grantToken []byte) [8]byte { return [8]byte(sign(grantToken, "fingerprint", nil)) }

// Read decodes an identifier. Its claims are true only if the holder has the Password.
// grantTokens gives each token that would start a container on this node.
func Read(identifier []byte, grantTokens func(*heddlev1.Container) [][]byte) (Identifier, error) {
	var h header
	container := new(heddlev1.Container)
	size, err := binary.Decode(identifier, binary.BigEndian, &h)
	if err != nil || len(identifier) > maxIdentifier || proto.Unmarshal(identifier[size:], container) != nil {
		return Identifier{}, ErrInvalid
	}
	for _, grantToken := range grantTokens(container) {
		if computed := fingerprint(grantToken); hmac.Equal(computed[:], h.Fingerprint[:]) {
			return Identifier{Claims{container, h.Attempt, time.Unix(h.Expires, 0)}, grantToken, identifier}, nil
		}
	}
	return Identifier{}, ErrInvalid
}

// An Identifier is the public half of a token, as its node reads it.
type Identifier struct {
	Claims
	// GrantToken starts the claimed container.
	GrantToken []byte
	encoded    []byte
}

// Password is that of the token of one kind with this identifier.
func (i Identifier) Password(kind string) []byte { return sign(i.GrantToken, kind, i.encoded) }
