// Package seal encrypts the secrets that Heddle has to store.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
)

// ErrWrongKey means that data was sealed under another secret, or has been changed.
var ErrWrongKey = errors.New("it was encrypted with another key, or is damaged")

// Seal encrypts data with AES-256-GCM. The secret must be random, not a password.
func Seal(secret, data []byte) []byte { return cipherOf(secret).Seal(nil, nil, data, nil) }

// Open undoes [Seal].
func Open(secret, sealed []byte) ([]byte, error) {
	data, err := cipherOf(secret).Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, ErrWrongKey
	}
	return data, nil
}

func cipherOf(secret []byte) cipher.AEAD {
	key := sha256.Sum256(secret)
	block, _ := aes.NewCipher(key[:])              // It fails only for a key of another length.
	aead, _ := cipher.NewGCMWithRandomNonce(block) // It fails only for a cipher that is not AES.
	return aead
}
