package identity

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
)

// TokenKey signs and checks the container tokens of one node.
type TokenKey []byte

const (
	tokenVersion    = 1
	tokenHeaderSize = 1 + 8
)

// Sign makes the token that starts a container. It binds the container's id,
// application, attempt, user, size and node, but not the node's address.
func (k TokenKey) Sign(c *heddlev1.Container) []byte {
	header := binary.BigEndian.AppendUint64(append(make([]byte, 0, tokenHeaderSize+sha256.Size), tokenVersion), c.GetId())
	signed := append(make([]byte, 0, 128), header...)
	for _, text := range []string{c.GetApplicationId(), c.GetUser(), c.GetNode().GetName()} {
		signed = protowire.AppendString(signed, text)
	}
	signed = resource.Of(c.GetResources()).AppendTo(protowire.AppendVarint(signed, uint64(c.GetAttempt())))
	signed = protowire.AppendVarint(signed, c.GetNode().GetIncarnation())
	mac := hmac.New(sha256.New, k)
	mac.Write(signed)
	return mac.Sum(header)
}

// Verify reports whether token was signed for exactly this container.
func (k TokenKey) Verify(token []byte, c *heddlev1.Container) bool {
	return len(k) > 0 && hmac.Equal(token, k.Sign(c))
}

// TokenContainer is the id of the container that a token claims to be for.
func TokenContainer(token []byte) (id uint64, ok bool) {
	if len(token) != tokenHeaderSize+sha256.Size || token[0] != tokenVersion {
		return 0, false
	}
	return binary.BigEndian.Uint64(token[1:]), true
}
