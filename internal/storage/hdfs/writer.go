package hdfs

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	gohdfs "github.com/colinmarc/hdfs/v2"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/internal/remote"
)

// maxPipelines is how many sets of DataNodes a block is offered to. With one of
// three dead and two replicas, the NameNode picks badly two times in three.
const maxPipelines = 40

// Create implements [storage.Store].
func (h *Store) Create(ctx context.Context, p storage.Path) (storage.Writer, error) {
	w := &writer{ctx: ctx, store: h, target: p}
	err := h.do(ctx, "create", p, func(c *connection) (err error) {
		if !w.temporary.IsZero() {
			_ = c.Remove(w.temporary.Name()) // the last try may only have lost its answer
		}
		w.temporary = storage.TemporarySibling(p)
		w.blockSize = cmp.Or(h.settings.BlockSize, c.defaults.BlockSize)
		replication := cmp.Or(h.settings.Replication, c.defaults.Replication)
		w.file, err = c.CreateFile(w.temporary.Name(), replication, w.blockSize, 0o666&^h.settings.Umask)
		return err
	})
	if err != nil {
		return nil, err
	}
	w.buffer = bufio.NewWriterSize(writerFunc(w.send), packetSize)
	// The file has taken its directory's policy, and the library cannot stripe.
	err = h.do(ctx, "create", p, func(c *connection) error {
		stat, err := c.Stat(w.temporary.Name())
		if err == nil && statusOf(stat).GetEcPolicy() != nil {
			return errErasureCoded
		}
		return err
	})
	if err != nil {
		w.Abort()
		return nil, err
	}
	return w, nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

type writer struct {
	ctx               context.Context
	store             *Store
	target, temporary storage.Path
	file              *gohdfs.FileWriter
	buffer            *bufio.Writer // keeps the first failure
	blockSize, sent   int64
	done, exclusive   bool
	result            error
}

func (w *writer) Write(data []byte) (int, error) {
	if w.done {
		return 0, storage.PathError("write", w.target, fs.ErrClosed)
	}
	n, err := w.buffer.Write(data)
	return n, wrapError("write", w.target, err)
}

// send passes data on in pieces that never straddle two blocks.
func (w *writer) send(data []byte) (n int, err error) {
	for n < len(data) {
		if err := w.ctx.Err(); err != nil {
			return n, err
		}
		inBlock := w.sent % w.blockSize
		piece := data[n:][:min(int64(len(data)-n), w.blockSize-inBlock)]
		if inBlock == 0 {
			err = w.startBlock(piece)
		} else {
			_, err = w.file.Write(piece)
		}
		if err != nil {
			return n, err
		}
		n += len(piece)
		w.sent += int64(len(piece))
		if w.sent%w.blockSize == 0 {
			if err := w.file.Sync(); err != nil {
				return n, err
			}
		}
	}
	return n, nil
}

// startBlock asks again until it gets DataNodes that are alive. The NameNode
// offers a dead one for ten minutes, and the library cannot tell it not to.
func (w *writer) startBlock(piece []byte) (err error) {
	pauses := remote.Pauses(2)
	for try := range maxPipelines {
		if _, err = w.file.Write(piece); err == nil {
			return nil
		}
		e, answered := errors.AsType[javaException](err)
		early := answered && exceptionClass(e) == "NotReplicatedYetException"
		if !early && !temporary(err) {
			return err
		}
		if try <= maxPipelines/4 {
			pauses.Reset() // a few bad picks are usual, and waiting does not help
		}
		if reopenErr := w.reopen(pauses.NextBackOff()); reopenErr != nil {
			return fmt.Errorf("%w (and then %v)", err, reopenErr) //nolint:errorlint // the first failure is the cause
		}
	}
	return err
}

// reopen drops the block that could not be started, and goes on after the last
// whole one.
func (w *writer) reopen(pause time.Duration) error {
	_ = w.file.Abandon() // there may be no such block, and the size check below decides
	if err := w.awaitClosed(); err != nil {
		return err
	}
	if err := retry.Sleep(w.ctx, pause); err != nil {
		return err
	}
	return w.store.do(w.ctx, "append", w.target, func(c *connection) error {
		file, err := c.Append(w.temporary.Name())
		if err == nil {
			w.file = file
		}
		return err
	})
}

// awaitClosed has the NameNode close the file, and checks that nothing is missing.
func (w *writer) awaitClosed() error {
	deadline, pauses := time.Now().Add(failoverTimeout), remote.Pauses(4)
	for try, closed := 1, false; ; try++ {
		err := w.store.do(w.ctx, "close", w.target, func(c *connection) (err error) {
			closed, err = c.RecoverLease(w.temporary.Name())
			return err
		})
		if err != nil {
			return err
		}
		if closed {
			return w.checkSize()
		}
		if time.Now().After(deadline) {
			return errors.New("the NameNode did not close the file")
		}
		// Asking again restarts a recovery, which takes a DataNode's heartbeat.
		if err := retry.Sleep(w.ctx, time.Duration(min(try, 5))*pauses.NextBackOff()); err != nil {
			return err
		}
	}
}

func (w *writer) checkSize() error {
	info, err := w.store.Stat(w.ctx, w.temporary)
	if err == nil && info.Size != w.sent {
		return fmt.Errorf("HDFS holds %d of the %d bytes written", info.Size, w.sent)
	}
	return err
}

func (w *writer) Close() error {
	if !w.done {
		err := wrapError("write", w.target, w.publish())
		if err != nil {
			w.Abort()
		}
		w.done, w.result = true, err
	}
	return w.result
}

func (w *writer) CloseExclusive() error {
	w.exclusive = true
	return w.Close()
}

func (w *writer) publish() error {
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	if w.sent%w.blockSize != 0 {
		if err := w.file.Sync(); err != nil {
			return err
		}
	}
	if err := w.complete(); err != nil {
		return err
	}
	if err := w.checkSize(); err != nil {
		return err
	}
	return w.store.rename(w.ctx, w.temporary, w.target, !w.exclusive)
}

// complete closes the file, whose data is on the DataNodes' disks by now. The
// NameNode usually hears of that within milliseconds.
func (w *writer) complete() (err error) {
	const tries = 14 // about 8 s in all
	retry.Until(w.ctx, retry.Doubling(time.Millisecond, 5*time.Second), tries, func() bool {
		err = w.file.Close()
		return !gohdfs.IsErrReplicating(err)
	})
	if temporary(err) {
		return w.awaitClosed()
	}
	return err
}

func (w *writer) Abort() {
	if w.done {
		return
	}
	w.done, w.result = true, storage.PathError("write", w.target, storage.ErrAborted)
	_ = w.file.Abandon()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), remote.DialTimeout)
	defer cancel()
	_ = w.store.RemoveAll(ctx, w.temporary)
}
