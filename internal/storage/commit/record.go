package commit

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/heddle/heddle/internal/storage"
)

// recordFormat is the version of every record in staging, and of a [handle].
const recordFormat = 1

// versioned is a part of each record.
type versioned struct {
	Format int `json:"format"`
}

func (v *versioned) format() *int { return &v.Format }

type storable interface{ format() *int }

func encode(record storable) ([]byte, error) {
	*record.format() = recordFormat
	return json.Marshal(record)
}

func decode(data []byte, record storable) error {
	if err := json.Unmarshal(data, record); err != nil {
		return err
	}
	if found := *record.format(); found != recordFormat {
		return fmt.Errorf("it has format %d, and this version reads %d", found, recordFormat)
	}
	return nil
}

func storeRecord(ctx context.Context, store storage.Store, p storage.Path, record storable) error {
	data, err := encode(record)
	if err != nil {
		return err
	}
	return storage.WriteFile(ctx, store, p, data)
}

// loadRecord returns nil if there is none.
func loadRecord[R any, P interface {
	*R
	storable
}](ctx context.Context, store storage.Store, p storage.Path) (P, error) {
	data, err := storage.ReadFile(ctx, store, p)
	if err != nil {
		return nil, ignoreAbsence(err)
	}
	record := P(new(R))
	if err := decode(data, record); err != nil {
		return nil, storage.PathError("read", p, err)
	}
	return record, nil
}
