package hashcopy_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"github.com/heddle/heddle/internal/base/hashcopy"
)

func TestCopyGivesTheContentAndItsDigest(t *testing.T) {
	for _, size := range []int{0, 1, 256 << 10, 3<<20 + 1} {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		var copied bytes.Buffer
		n, digest, err := hashcopy.Copy(&copied, iotest.DataErrReader(bytes.NewReader(content)))
		if err != nil || n != int64(size) || digest != fmt.Sprintf("%x", sha256.Sum256(content)) || !bytes.Equal(copied.Bytes(), content) {
			t.Errorf("of %d bytes, it copied %d with the digest %s: %v", size, n, digest, err)
		}
	}
}

func TestCopyReportsEitherSidesError(t *testing.T) {
	for _, cause := range []error{io.ErrUnexpectedEOF, fmt.Errorf("read from the store: %w", io.EOF)} {
		cutShort := io.MultiReader(bytes.NewReader(make([]byte, 2<<20)), iotest.ErrReader(cause))
		if _, _, err := hashcopy.Copy(io.Discard, cutShort); !errors.Is(err, cause) {
			t.Errorf("reading failed with %v, and Copy with %v", cause, err)
		}
	}
	reader, closed := io.Pipe()
	reader.Close()
	if _, _, err := hashcopy.Copy(closed, bytes.NewReader([]byte("x"))); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("writing to a closed pipe gave %v", err)
	}
}
