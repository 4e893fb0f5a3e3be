package clusterstore

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/cluster/logformat"
	"github.com/heddle/heddle/internal/storage"
)

// A Log is one stored output stream of a container.
type Log struct {
	Container uint64
	Node      string
	Stream    heddlev1.LogStream
	file      storage.Info
}

var logName = lazy.Regexp(`^(\d+)_(.+)\.(stdout|stderr)$`)

// Logs lists an application's stored logs, in order of container.
func (s *Store) Logs(ctx context.Context, application string) ([]Log, error) {
	entries, err := s.list(ctx, s.logs.Join(application))
	var logs []Log
	for _, entry := range entries {
		parts := logName().FindStringSubmatch(entry.Path.Base())
		if parts == nil {
			continue
		}
		container, _ := strconv.ParseUint(parts[1], 10, 64) // Too great a number only sorts last.
		log := Log{Container: container, Node: parts[2], Stream: heddlev1.LogStream_LOG_STREAM_STDOUT, file: entry}
		if parts[3] == "stderr" {
			log.Stream = heddlev1.LogStream_LOG_STREAM_STDERR
		}
		logs = append(logs, log)
	}
	slices.SortFunc(logs, func(a, b Log) int {
		return cmp.Or(cmp.Compare(a.Container, b.Container), cmp.Compare(a.Stream, b.Stream))
	})
	return logs, err
}

// ReadLog passes a stored log to use: about its last limit bytes, if that is above zero.
func (s *Store) ReadLog(ctx context.Context, log Log, limit int64, use func(logformat.Tail) error) error {
	whole, err := s.storage.Open(ctx, log.file.Path, 0)
	if err != nil {
		return err
	}
	defer whole.Close()
	tail := logformat.Load(logformat.ID{Container: log.Container, Stream: log.Stream}, log.Node, whole)
	place := log.file.Size - limit
	if limit <= 0 || place < int64(logformat.LongestGap) {
		return use(tail)
	}
	end, err := s.storage.Open(ctx, log.file.Path, place)
	if err != nil {
		return err
	}
	defer end.Close()
	return use(tail.At(place, end))
}
