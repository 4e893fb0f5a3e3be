package history

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/storage"
)

// format is the version of records and indexes.
const format = 1

type versioned interface {
	proto.Message
	GetFormat() uint32
}

// write returns the bytes that it stored.
func (h *History) write(ctx context.Context, path storage.Path, content versioned) ([]byte, error) {
	data, err := proto.Marshal(content)
	if err != nil {
		return nil, err
	}
	stored := checksum.Line.Add(data)
	return stored, storage.WriteFile(ctx, h.store, path, stored)
}

// decode words its errors to follow a file's name.
func decode(stored []byte, into versioned) error {
	data, err := checksum.Line.Verify(stored)
	if err != nil {
		return err
	}
	if err := proto.Unmarshal(data, into); err != nil {
		return fmt.Errorf("%w (%w)", checksum.ErrDamaged, err)
	}
	if into.GetFormat() > format {
		return fmt.Errorf("has format %d, and this build reads up to %d: a newer release of Heddle wrote it", into.GetFormat(), format)
	}
	return nil
}
