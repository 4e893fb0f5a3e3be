package storage

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// maxPipelines is how many sets of DataNodes a block is offered to. With one of
// three dead and two replicas, the NameNode picks badly two times in three.
const maxPipelines = 40

// Create implements [Store].
func (h *hdfsStore) Create(ctx context.Context, p Path) (Writer, error) {
	w := &hdfsWriter{ctx: ctx, store: h, target: p}
	err := h.do(ctx, "create", p, func(c *hdfsConnection) (err error) {
		if !w.temporary.IsZero() {
			_ = c.Remove(w.temporary.name) // the last try may only have lost its answer
		}
		w.temporary = temporarySibling(p)
		w.blockSize = cmp.Or(h.settings.BlockSize, c.defaults.BlockSize)
		replication := cmp.Or(h.settings.Replication, c.defaults.Replication)
		w.file, err = c.CreateFile(w.temporary.name, replication, w.blockSize, 0o666&^h.settings.Umask)
		return err
	})
	if err != nil {
		return nil, err
	}
	w.buffer = bufio.NewWriterSize(writerFunc(w.send), hdfsPacket)
	// The file has taken its directory's policy, and the library cannot stripe.
	err = h.do(ctx, "create", p, func(c *hdfsConnection) error {
		stat, err := c.Stat(w.temporary.name)
		if err == nil && hdfsStatus(stat).GetEcPolicy() != nil {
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

type hdfsWriter struct {
	ctx               context.Context
	store             *hdfsStore
	target, temporary Path
	file              *hdfs.FileWriter
	buffer            *bufio.Writer // keeps the first failure
	blockSize, sent   int64
	done              bool
	result            error
}

func (w *hdfsWriter) Write(data []byte) (int, error) {
	if w.done {
		return 0, pathError("write", w.target, fs.ErrClosed)
	}
	n, err := w.buffer.Write(data)
	return n, hdfsError("write", w.target, err)
}

// send passes data on in pieces that never straddle two blocks.
func (w *hdfsWriter) send(data []byte) (n int, err error) {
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
func (w *hdfsWriter) startBlock(piece []byte) (err error) {
	for try := range maxPipelines {
		if _, err = w.file.Write(piece); err == nil {
			return nil
		}
		e, answered := errors.AsType[javaException](err)
		early := answered && exceptionClass(e) == "NotReplicatedYetException"
		if !early && !passing(err) {
			return err
		}
		if reopenErr := w.reopen(try); reopenErr != nil {
			return fmt.Errorf("%w (and then %v)", err, reopenErr) //nolint:errorlint // the first failure is the cause
		}
	}
	return err
}

// reopen drops the block that could not be started, and goes on after the last
// whole one.
func (w *hdfsWriter) reopen(try int) error {
	_ = w.file.Abandon() // there may be no such block, and the size check below decides
	if err := w.awaitClosed(); err != nil {
		return err
	}
	if err := pause(w.ctx, try-maxPipelines/4); err != nil {
		return err
	}
	return w.store.do(w.ctx, "append", w.target, func(c *hdfsConnection) error {
		file, err := c.Append(w.temporary.name)
		if err == nil {
			w.file = file
		}
		return err
	})
}

// awaitClosed has the NameNode close the file, and checks that nothing is missing.
func (w *hdfsWriter) awaitClosed() error {
	deadline := time.Now().Add(nameNodePatience)
	for try, closed := 0, false; ; try++ {
		err := w.store.do(w.ctx, "close", w.target, func(c *hdfsConnection) (err error) {
			closed, err = c.RecoverLease(w.temporary.name)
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
		for range min(try+1, 5) {
			if err := pause(w.ctx, 2*try); err != nil {
				return err
			}
		}
	}
}

func (w *hdfsWriter) checkSize() error {
	info, err := w.store.Stat(w.ctx, w.temporary)
	if err == nil && info.Size != w.sent {
		return fmt.Errorf("HDFS holds %d of the %d bytes written", info.Size, w.sent)
	}
	return err
}

func (w *hdfsWriter) Close() error {
	if !w.done {
		err := hdfsError("write", w.target, w.publish())
		if err != nil {
			w.Abort()
		}
		w.done, w.result = true, err
	}
	return w.result
}

func (w *hdfsWriter) publish() error {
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
	return w.store.rename(w.ctx, w.temporary, w.target, true)
}

// complete closes the file, whose data is on the DataNodes' disks by now. The
// NameNode usually hears of that within milliseconds.
func (w *hdfsWriter) complete() error {
	err := w.file.Close()
	for wait := time.Millisecond; hdfs.IsErrReplicating(err) && wait < 5*time.Second && w.ctx.Err() == nil; wait *= 2 {
		time.Sleep(wait)
		err = w.file.Close()
	}
	if passing(err) {
		return w.awaitClosed()
	}
	return err
}

func (w *hdfsWriter) Abort() {
	if w.done {
		return
	}
	w.done, w.result = true, pathError("write", w.target, errAborted)
	_ = w.file.Abandon()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.ctx), dialTimeout)
	defer cancel()
	_ = w.store.RemoveAll(ctx, w.temporary)
}
