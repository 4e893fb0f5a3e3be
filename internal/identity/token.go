package identity

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/heddle/heddle/api/heddlev1"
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
	header := binary.BigEndian.AppendUint64([]byte{tokenVersion}, c.GetId())
	mac := hmac.New(sha256.New, k)
	mac.Write(fmt.Appendf(nil, "%x %q %d %q %d %d %q %d", header,
		c.GetApplicationId(), c.GetAttempt(), c.GetUser(),
		c.GetResources().GetMemoryBytes(), c.GetResources().GetMilliCpus(),
		c.GetNode().GetName(), c.GetNode().GetIncarnation()))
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
