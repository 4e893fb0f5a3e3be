package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/http"
	"time"

	s3api "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/heddle/heddle/internal/storage"
)

// ChecksVersions implements [storage.Uploader].
func (s *Store) ChecksVersions(ctx context.Context, scratch storage.Path) (bool, error) {
	if known := s.checksVersions.Load(); known != nil {
		return *known, nil
	}
	// No file has this ETag, so a server that checks it answers 412.
	probe := scratch.Join("probe-" + rand.Text())
	if err := s.putFile(ctx, probe, []byte(probe.Base())); err != nil {
		return false, err
	}
	err := s.removeKey(ctx, objectKey(probe), quote("00000000000000000000000000000000"))
	checks := httpStatus(err) == http.StatusPreconditionFailed
	if !checks && err != nil && httpStatus(err) != http.StatusNotImplemented && !errors.Is(wrapError("", probe, err), fs.ErrNotExist) {
		return false, wrapError("remove", probe, err)
	}
	s.checksVersions.Store(&checks)
	return checks, s.RemoveFile(ctx, probe)
}

// RemoveNoted implements [storage.Uploader].
func (s *Store) RemoveNoted(ctx context.Context, p storage.Path, version string, note storage.Path) error {
	// A process that stalls for longer signs no more requests.
	limited, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if err := s.putFile(limited, note, []byte(p.String())); err != nil {
		return err
	}
	answered := true
	present, err := s.hasVersion(limited, p, version)
	if present {
		err = wrapError("remove", p, s.send(limited, func(signed option) error {
			_, err := s.client.DeleteObject(limited, &s3api.DeleteObjectInput{Bucket: &s.bucket, Key: new(objectKey(p))}, signed)
			// A gateway's error says nothing of the server behind it.
			if answer := refusalIn(simplify(err)); err != nil && answer.status/100 != 4 && answer.status/100 != 3 && answer.code != "SlowDown" {
				answered = false
			}
			return err
		}))
	}
	if answered {
		err = errors.Join(err, s.RemoveFile(ctx, note))
	}
	return err
}
