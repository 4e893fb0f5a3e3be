// Package backup is the file in which an admin keeps a snapshot: a line that
// says what it is, when it was taken and how to check it, and then the snapshot.
package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	layout = 1
	header = "heddle snapshot layout %d taken %s sha256 %x\n"
)

func digest(taken string, snapshot []byte) []byte {
	hash := sha256.New()
	hash.Write([]byte(taken))
	hash.Write(snapshot)
	return hash.Sum(nil)
}

// Encode returns the file's content.
func Encode(snapshot []byte, taken time.Time) io.Reader {
	stamp := taken.UTC().Format(time.RFC3339Nano)
	return io.MultiReader(bytes.NewReader(fmt.Appendf(nil, header, layout, stamp, digest(stamp, snapshot))), bytes.NewReader(snapshot))
}

// Decode undoes [Encode].
func Decode(file io.Reader) (snapshot []byte, taken time.Time, err error) {
	content := bufio.NewReader(file)
	line, err := content.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, taken, err
	}
	var version int
	var stamp string
	var stated []byte
	switch _, err := fmt.Sscanf(string(line), header, &version, &stamp, &stated); {
	case version > layout:
		return nil, taken, fmt.Errorf("it has layout %d, and this build reads up to %d: a newer release of Heddle wrote it", version, layout)
	case err != nil:
		return nil, taken, errors.New("it is not a file that heddle cluster snapshot wrote")
	}
	if snapshot, err = io.ReadAll(content); err != nil {
		return nil, taken, err
	}
	if !bytes.Equal(stated, digest(stamp, snapshot)) {
		return nil, taken, errors.New("it is damaged or cut short: its checksum does not match")
	}
	taken, err = time.Parse(time.RFC3339Nano, stamp)
	return snapshot, taken, err
}
