package sasl

import (
	"bytes"
	"crypto/hmac"
	"encoding/binary"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The flags of a wrapped message.
const (
	fromAcceptor = 1 << iota
	sealed
	acceptorSubkey
)

const gssHeaderSize = 16

// A gssLayer wraps messages as RFC 4121 says. A header has: 05 04, the flags, ff, a count
// of extra bytes, how far the rest is rotated, and the sequence number. With privacy the
// rest is the encryption of message, extra bytes and header. Without, it is the message,
// and as extra bytes a checksum of message and header.
type gssLayer struct {
	key types.EncryptionKey
	// flags are those of the messages that this party sends.
	flags          byte
	sent, received uint64
}

func gssHeader(flags byte, extra int, sequence uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{5, 4, flags, 0xff, byte(extra >> 8), byte(extra), 0, 0}, sequence)
}

func gssUsage(flags byte) uint32 {
	if flags&fromAcceptor != 0 {
		return keyusage.GSSAPI_ACCEPTOR_SEAL
	}
	return keyusage.GSSAPI_INITIATOR_SEAL
}

func (l *gssLayer) Wrap(message []byte) ([]byte, error) {
	kind, err := crypto.GetEtype(l.key.KeyType)
	if err != nil {
		return nil, err
	}
	sequence := l.sent
	l.sent++
	header := gssHeader(l.flags, 0, sequence)
	if l.flags&sealed != 0 {
		_, encrypted, err := kind.EncryptMessage(l.key.KeyValue, slices.Concat(message, header), gssUsage(l.flags))
		return append(header, encrypted...), err
	}
	sum, err := kind.GetChecksumHash(l.key.KeyValue, slices.Concat(message, header), gssUsage(l.flags))
	return slices.Concat(gssHeader(l.flags, len(sum), sequence), message, sum), err
}

// Unwrap compares with the header that it expects, so that a message is refused if it is
// out of order, less protected than agreed, or one of our own.
func (l *gssLayer) Unwrap(wrapped []byte) ([]byte, error) {
	kind, err := crypto.GetEtype(l.key.KeyType)
	if err != nil {
		return nil, err
	}
	if len(wrapped) <= gssHeaderSize {
		return nil, errAltered
	}
	flags, sequence, body := l.flags^fromAcceptor, l.received, wrapped[gssHeaderSize:]
	l.received++
	extra, rotation := int(binary.BigEndian.Uint16(wrapped[4:])), int(binary.BigEndian.Uint16(wrapped[6:]))%len(body)
	body = slices.Concat(body[rotation:], body[:rotation])
	if flags&sealed != 0 {
		plain, err := decrypt(l.key, body, gssUsage(flags))
		message, ok := bytes.CutSuffix(plain, gssHeader(flags, extra, sequence))
		if err != nil || !ok || extra > len(message) {
			return nil, errAltered
		}
		return message[:len(message)-extra], nil
	}
	if extra > len(body) {
		return nil, errAltered
	}
	message := body[:len(body)-extra]
	sum, err := kind.GetChecksumHash(l.key.KeyValue, slices.Concat(message, gssHeader(flags, 0, sequence)), gssUsage(flags))
	if err != nil || !hmac.Equal(sum, body[len(message):]) {
		return nil, errAltered
	}
	return message, nil
}
