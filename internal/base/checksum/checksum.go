// Package checksum puts a CRC-32C at the start of a small stored file, in a form
// that readers from before checksums pass over.
//
// Files from before checksums still open. The checksum comes first so that no cut
// can remove it, and a file without one must begin exactly as those files do, so
// that a damaged checksum cannot pass for an absent one.
package checksum

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
)

// ErrDamaged is worded to follow a file's name.
var ErrDamaged = errors.New("is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Header is the text on either side of a checksum's eight hex digits.
type Header struct{ Before, After string }

// Line is a header of one line of text.
var Line = Header{Before: "# crc32c ", After: "\n"}

// Add returns content behind its checksum.
func (h Header) Add(content []byte) []byte {
	return fmt.Appendf(nil, "%s%08x%s%s", h.Before, crc32.Checksum(content, castagnoli), h.After, content)
}

// Verify undoes [Header.Add], or fails with [ErrDamaged].
func (h Header) Verify(stored []byte) ([]byte, error) {
	content := stored[min(len(h.Add(nil)), len(stored)):]
	if !bytes.Equal(h.Add(content), stored) {
		return nil, fmt.Errorf("%w (its checksum is wrong)", ErrDamaged)
	}
	return content, nil
}

// VerifyUnless is [Header.Verify] for a kind of file that once had no checksum,
// and then always began with oldStart.
func (h Header) VerifyUnless(oldStart string, stored []byte) ([]byte, error) {
	if bytes.HasPrefix(stored, []byte(oldStart)) {
		return stored, nil
	}
	return h.Verify(stored)
}

// FirstField is a header that takes the place of a JSON object's opening brace.
var FirstField = Header{Before: `{"crc32c":"`, After: `",`}

// MarshalJSON encodes a struct, which must give at least one field, behind its checksum.
func MarshalJSON[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return FirstField.Add(data[1:]), nil
}

// UnmarshalJSON undoes [MarshalJSON], and ignores white space at the end. It also
// reads an object with no checksum, if that begins with the field oldFirst.
func UnmarshalJSON[T any](stored []byte, oldFirst string, value *T) error {
	stored = bytes.TrimRight(stored, " \n")
	if _, err := FirstField.VerifyUnless(`{"`+oldFirst+`":`, stored); err != nil {
		return err
	}
	if err := json.Unmarshal(stored, value); err != nil {
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return nil
}
