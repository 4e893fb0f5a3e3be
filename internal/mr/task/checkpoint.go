package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/heddle/heddle/internal/mr/engine/shuffle"
	"github.com/heddle/heddle/internal/storage/commit"
)

const (
	// checkpointNode is the node of an output of which only the checkpoint is left.
	checkpointNode = ""
	// checkpointStreams is how many addresses it has, each of which the shuffle
	// reads on a goroutine of its own.
	checkpointStreams = 8
	checkpointChunk   = 128 << 10
)

// keep copies a served file to the store of the job's output.
func (a *Attempt) keep(name string) error {
	output, err := a.output()
	if err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(a.Host.ServedDir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := output.Keep(a.ctx, name, progressReader{file, a}); err != nil {
		return fmt.Errorf("store the checkpoint: %w", a.ofOutput(err))
	}
	return nil
}

// A progressReader shows progress, and ends when its attempt stops.
type progressReader struct {
	r       io.Reader
	attempt *Attempt
}

func (r progressReader) Read(p []byte) (int, error) {
	if err := r.attempt.Err(); err != nil {
		return 0, err
	}
	r.attempt.Progress()
	return r.r.Read(p)
}

// nodesOrCheckpoints is the [shuffle.Transport] of an attempt.
type nodesOrCheckpoints struct{ attempt *Attempt }

func (t nodesOrCheckpoints) ReadRanges(
	ctx context.Context, node, address string, ranges []shuffle.Range, receive func(shuffle.Chunk) error,
) error {
	if node != checkpointNode {
		return t.attempt.Host.Transport.ReadRanges(ctx, node, address, ranges, receive)
	}
	output, err := t.attempt.output()
	if err != nil {
		return err
	}
	buffer := make([]byte, checkpointChunk)
	for i, r := range ranges {
		err := readKept(ctx, output, r, buffer, func(data []byte) error { return receive(shuffle.Chunk{Range: i, Data: data}) })
		if errors.Is(err, fs.ErrNotExist) {
			err = receive(shuffle.Chunk{Range: i, Missing: true})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readKept leaves it to the shuffle's checksums to notice a file that is too short.
func readKept(ctx context.Context, output *commit.Output, r shuffle.Range, buffer []byte, receive func([]byte) error) error {
	file, err := output.OpenKept(ctx, r.File, r.Offset)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.CopyBuffer(writerFunc(receive), io.LimitReader(file, r.Length), buffer)
	return err
}

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }
