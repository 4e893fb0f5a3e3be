package sasl

import (
	"bytes"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/heddle/heddle/internal/hadoop/kerberos"
)

// These start the client's and the server's first token: Kerberos's object identifier, and the token's kind.
const (
	kerberosOID   = "\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02"
	requestPrefix = kerberosOID + "\x01\x00"
	replyPrefix   = kerberosOID + "\x02\x00"
)

// GSSAPI is the client's side of a login with Kerberos (RFC 4752). The client sends its
// ticket, the server proves that it could read it, and the two agree on a level.
type GSSAPI struct {
	Ticket   kerberos.Ticket
	Accepted []Protection

	sent       *types.Authenticator
	layer      *gssLayer
	protection Protection
}

// Step implements [Mechanism]. The first message is empty.
func (g *GSSAPI) Step(message []byte) ([]byte, error) {
	switch {
	case len(message) > maxLoginMessage:
		return nil, fmt.Errorf("a GSSAPI message of %d bytes is too long", len(message))
	case g.sent == nil:
		return g.request()
	case g.layer == nil:
		return []byte{}, g.checkReply(message)
	default:
		return g.chooseLevel(message)
	}
}

func (g *GSSAPI) request() ([]byte, error) {
	key, client := g.Ticket.Key, g.Ticket.Client
	authenticator, err := types.NewAuthenticator(client.Realm, types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, client.Name))
	if err != nil {
		return nil, err
	}
	// With a key of its own, a connection's messages are of no use in another.
	if err := authenticator.GenerateSeqNumberAndSubKey(key.KeyType, len(key.KeyValue)); err != nil {
		return nil, err
	}
	// This "checksum" holds an empty channel binding of 16 bytes, and the services wanted.
	wanted := make([]byte, 24)
	binary.LittleEndian.PutUint32(wanted, 16)
	binary.LittleEndian.PutUint32(wanted[20:],
		gssapi.ContextFlagMutual|gssapi.ContextFlagSequence|gssapi.ContextFlagInteg|gssapi.ContextFlagConf)
	authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: wanted}
	request, err := messages.NewAPReq(g.Ticket.Sealed, key, authenticator)
	if err != nil {
		return nil, err
	}
	types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	data, err := request.Marshal()
	if err != nil {
		return nil, err
	}
	g.sent = &authenticator
	return asn1.Marshal(asn1.RawValue{Class: asn1.ClassApplication, IsCompound: true, Bytes: append([]byte(requestPrefix), data...)})
}

func (g *GSSAPI) checkReply(message []byte) error {
	var (
		token asn1.RawValue
		reply messages.APRep
		proof messages.EncAPRepPart
	)
	_, err := asn1.Unmarshal(message, &token)
	data, isReply := bytes.CutPrefix(token.Bytes, []byte(replyPrefix))
	if err != nil || !isReply || reply.Unmarshal(data) != nil {
		return errUnproven
	}
	data, err = decrypt(g.Ticket.Key, reply.EncPart.Cipher, keyusage.AP_REP_ENCPART)
	if err != nil || proof.Unmarshal(data) != nil || !proof.CTime.Equal(g.sent.CTime.Truncate(time.Second)) || proof.Cusec != g.sent.Cusec {
		return errUnproven
	}
	g.layer = &gssLayer{key: g.sent.SubKey, sent: uint64(g.sent.SeqNumber), received: uint64(uint32(proof.SequenceNumber))}
	if len(proof.Subkey.KeyValue) > 0 {
		g.layer.key, g.layer.flags = proof.Subkey, acceptorSubkey
	}
	return nil
}

// chooseLevel answers the server's offer: a bit for each level, and the size of its buffer in three bytes.
func (g *GSSAPI) chooseLevel(message []byte) ([]byte, error) {
	offer, err := g.layer.Unwrap(message)
	if err != nil {
		return nil, err
	}
	if len(offer) != 4 {
		return nil, errors.New("the server's GSSAPI offer is malformed")
	}
	bit := func(level Protection) byte { return 1 << slices.Index(levels, level) }
	if g.protection, err = choose(g.Accepted, func(level Protection) bool { return offer[0]&bit(level) != 0 }); err != nil {
		return nil, err
	}
	answer, err := g.layer.Wrap([]byte{bit(g.protection), 1, 0, 0})
	if g.protection == Privacy {
		g.layer.flags |= sealed
	}
	return answer, err
}

// Finish implements [Mechanism].
func (g *GSSAPI) Finish() (Layer, error) {
	switch g.protection {
	case "":
		return nil, errUnproven
	case Authentication:
		return nil, nil //nolint:nilnil // this level has no layer
	default:
		return g.layer, nil
	}
}

// decrypt checks the length, which the library takes on trust.
func decrypt(key types.EncryptionKey, data []byte, usage uint32) ([]byte, error) {
	kind, err := crypto.GetEtype(key.KeyType)
	if err != nil {
		return nil, err
	}
	if len(data) <= kind.GetConfounderByteSize()+kind.GetHMACBitLength()/8 {
		return nil, errAltered
	}
	return kind.DecryptMessage(key.KeyValue, data, usage)
}
