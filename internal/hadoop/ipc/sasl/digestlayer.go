package sasl

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/hmac"
	"crypto/md5"
	"crypto/rc4"
	"encoding/binary"
	"hash"
	"slices"
)

// ciphers are the two of full strength that DIGEST-MD5 has, in Java's order of preference.
var ciphers = []string{"3des", "rc4"}

// The directions, as the RFC spells them when it derives their keys.
const (
	toServer = "client-to-server"
	toClient = "server-to-client"
)

const (
	macSize     = 10
	trailerSize = 6
)

// A digestLayer wraps a message as: message, padding, MAC, the number 1, sequence number.
// With privacy, the first three are encrypted, and the cipher runs on from one message to the next.
type digestLayer struct{ out, in digestDirection }

type digestDirection struct {
	mac      hash.Hash
	sequence uint32
	// crypt is nil without privacy, and padded is set for a block cipher.
	crypt  func(dst, src []byte)
	padded bool
}

func (s *digestSession) layer(out, in string) Layer {
	if s.protection == Authentication {
		return nil
	}
	return &digestLayer{s.direction(out, cipher.NewCBCEncrypter), s.direction(in, cipher.NewCBCDecrypter)}
}

func (s *digestSession) direction(name string, mode func(cipher.Block, []byte) cipher.BlockMode) digestDirection {
	signing := md5.Sum(append(s.secret[:], "Digest session key to "+name+" signing key magic constant"...))
	sealing := md5.Sum(append(s.secret[:], "Digest H(A1) to "+name+" sealing key magic constant"...))
	d := digestDirection{mac: hmac.New(md5.New, signing[:])}
	switch s.cipher {
	case "rc4":
		stream, _ := rc4.NewCipher(sealing[:]) // Only a key's size can be wrong.
		d.crypt = stream.XORKeyStream
	case "3des":
		first, second := desKey(sealing[:7]), desKey(sealing[7:14])
		block, _ := des.NewTripleDESCipher(slices.Concat(first, second, first))
		d.crypt, d.padded = mode(block, sealing[8:]).CryptBlocks, true
	}
	return d
}

// desKey spreads 56 bits over eight bytes, whose lowest bits DES ignores.
func desKey(seven []byte) []byte {
	bits, key := binary.BigEndian.Uint64(append([]byte{0}, seven...)), make([]byte, 8)
	for i := range key {
		key[i] = byte(bits>>(49-7*i)) << 1
	}
	return key
}

// sign returns the MAC and the trailer of the next message.
func (d *digestDirection) sign(message []byte) (mac, trailer []byte) {
	trailer = binary.BigEndian.AppendUint32([]byte{0, 1}, d.sequence)
	d.sequence++
	d.mac.Reset()
	d.mac.Write(trailer[2:])
	d.mac.Write(message)
	return d.mac.Sum(nil)[:macSize], trailer
}

func (l *digestLayer) Wrap(message []byte) ([]byte, error) {
	var padding []byte
	if l.out.padded {
		n := des.BlockSize - (len(message)+macSize)%des.BlockSize
		padding = bytes.Repeat([]byte{byte(n)}, n)
	}
	mac, trailer := l.out.sign(message)
	wrapped := slices.Concat(message, padding, mac, trailer)
	if body := wrapped[:len(wrapped)-trailerSize]; l.out.crypt != nil {
		l.out.crypt(body, body)
	}
	return wrapped, nil
}

func (l *digestLayer) Unwrap(wrapped []byte) ([]byte, error) {
	end := len(wrapped) - trailerSize
	if end < macSize || l.in.padded && end%des.BlockSize != 0 {
		return nil, errAltered
	}
	if l.in.crypt != nil {
		l.in.crypt(wrapped[:end], wrapped[:end])
	}
	message := wrapped[:end-macSize]
	if l.in.padded {
		last := message[len(message)-1:]
		padding := bytes.Repeat(last, int(last[0]))
		if len(padding) == 0 || !bytes.HasSuffix(message, padding) {
			return nil, errAltered
		}
		message = message[:len(message)-len(padding)]
	}
	if mac, trailer := l.in.sign(message); !hmac.Equal(wrapped[end-macSize:], append(mac, trailer...)) {
		return nil, errAltered
	}
	return message, nil
}
