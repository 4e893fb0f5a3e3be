// Package sasl has the two mechanisms with which Hadoop's clients log in, DIGEST-MD5 for
// tokens and GSSAPI for Kerberos, and the layers that protect a connection afterwards.
// It does not know how the messages of a login travel, which differs between RPC and DataNodes.
package sasl

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A Protection is a level of hadoop.rpc.protection or dfs.data.transfer.protection.
type Protection string

// The levels.
const (
	Authentication Protection = "authentication"
	Integrity      Protection = "integrity"
	Privacy        Protection = "privacy"
)

// levels are in the order of GSSAPI's bits, and qualities are DIGEST-MD5's names for them.
var (
	levels    = []Protection{Authentication, Integrity, Privacy}
	qualities = map[Protection]string{Authentication: "auth", Integrity: "auth-int", Privacy: "auth-conf"}
)

// ParseProtections reads the items of such a property.
func ParseProtections(items []string) (list []Protection, _ error) {
	for _, item := range items {
		level := Protection(strings.ToLower(item))
		if !slices.Contains(levels, level) {
			return nil, fmt.Errorf("%q is not authentication, integrity or privacy", item)
		}
		list = append(list, level)
	}
	return list, nil
}

// ErrNoCommonProtection means that a server offers none of the levels that the client accepts.
var ErrNoCommonProtection = errors.New("no level of protection in common")

// choose takes the first of the accepted levels that is offered, as Java does.
func choose(accepted []Protection, isOffered func(Protection) bool) (Protection, error) {
	if i := slices.IndexFunc(accepted, isOffered); i >= 0 {
		return accepted[i], nil
	}
	offered := slices.DeleteFunc(slices.Clone(levels), func(level Protection) bool { return !isOffered(level) })
	return "", fmt.Errorf("%w: the server offers %v, and the client accepts %v", ErrNoCommonProtection, offered, accepted)
}

// A Mechanism is one party's side of a login.
type Mechanism interface {
	// Step answers the other party's message.
	Step(message []byte) ([]byte, error)
	// Finish fails unless the other party has proved who it is. With [Authentication] there is no layer.
	Finish() (Layer, error)
}

// A Layer protects the messages of one connection, which must be unwrapped in the order in
// which they were wrapped. Wrap and Unwrap may run at the same time.
type Layer interface {
	Wrap(message []byte) ([]byte, error)
	// Unwrap may overwrite its argument.
	Unwrap(wrapped []byte) ([]byte, error)
}

var (
	errUnproven = errors.New("the server has not proved who it is")
	errAltered  = errors.New("a protected message was altered, lost or repeated on its way")
)

const (
	// maxLoginMessage is far above the 2 KiB that RFC 2831 allows a challenge.
	maxLoginMessage = 16 << 10
	// maxPiece stays, once wrapped, within the 64 KiB that Java takes at once.
	maxPiece = 60 << 10
)

// A Stream carries bytes in wrapped pieces, which Send and Receive frame.
type Stream struct {
	Layer   Layer
	Send    func(wrapped []byte) error
	Receive func() (wrapped []byte, _ error)
	unread  []byte
}

var _ io.ReadWriter = (*Stream)(nil)

func (s *Stream) Write(data []byte) (n int, _ error) {
	for piece := range slices.Chunk(data, maxPiece) {
		wrapped, err := s.Layer.Wrap(piece)
		if err == nil {
			err = s.Send(wrapped)
		}
		if err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

func (s *Stream) Read(data []byte) (int, error) {
	for len(s.unread) == 0 && len(data) > 0 {
		wrapped, err := s.Receive()
		if err == nil {
			s.unread, err = s.Layer.Unwrap(wrapped)
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(data, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}
