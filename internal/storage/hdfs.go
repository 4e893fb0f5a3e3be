package storage

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/heddle/heddle/internal/storage/namenode"
)

const (
	nameNodeTimeout = 20 * time.Second
	// hdfsPacket is the unit in which DataNodes send and receive.
	hdfsPacket = 64 << 10
)

// hdfsStore is one HDFS name service.
type hdfsStore struct {
	settings hdfsSettings
	direct   *namenode.Client

	connecting sync.Mutex
	connection atomic.Pointer[hdfsConnection]
}

type hdfsConnection struct {
	*hdfs.Client
	defaults hdfs.ServerDefaults
}

func newHDFSStore(settings hdfsSettings) *hdfsStore {
	return &hdfsStore{settings: settings, direct: namenode.New(settings.NameNodes, settings.User, nameNodeTimeout)}
}

func (h *hdfsStore) connect() (*hdfsConnection, error) {
	h.connecting.Lock()
	defer h.connecting.Unlock()
	if c := h.connection.Load(); c != nil {
		return c, nil
	}
	client, err := hdfs.NewClient(hdfs.ClientOptions{
		Addresses:            h.settings.NameNodes,
		User:                 h.settings.User,
		UseDatanodeHostname:  h.settings.UseHostname,
		NamenodeDialFunc:     (&net.Dialer{Timeout: dialTimeout}).DialContext,
		NamenodeReadTimeout:  nameNodeTimeout,
		NamenodeWriteTimeout: nameNodeTimeout,
		DatanodeDialFunc:     dialImpatiently,
	})
	if err != nil {
		return nil, err
	}
	// The library caches these without a lock, so fetch them before sharing it.
	defaults, err := client.ServerDefaults()
	if err != nil {
		_ = client.Close()
		return nil, err
	}
	c := &hdfsConnection{client, defaults}
	h.connection.Store(c)
	return c, nil
}

func (h *hdfsStore) close() {
	h.direct.Close()
	if c := h.connection.Swap(nil); c != nil {
		_ = c.Close()
	}
}

// do makes a call about p that is safe to repeat.
func (h *hdfsStore) do(ctx context.Context, op string, p Path, call func(*hdfsConnection) error) error {
	if err := checkRemoteName(p); err != nil {
		return pathError(op, p, err)
	}
	return hdfsError(op, p, h.retry(ctx, func() error {
		c, err := h.connect()
		if err != nil {
			return err
		}
		return call(c)
	}))
}

func (h *hdfsStore) Stat(ctx context.Context, p Path) (info Info, err error) {
	err = h.do(ctx, "stat", p, func(c *hdfsConnection) error {
		stat, err := c.Stat(p.name)
		if err == nil {
			info = hdfsInfo(p, stat)
		}
		return err
	})
	return info, err
}

func hdfsStatus(stat fs.FileInfo) *hdfs.FileStatus { return stat.Sys().(*hdfs.FileStatus) }

func hdfsInfo(p Path, stat fs.FileInfo) Info {
	status := hdfsStatus(stat)
	info := Info{
		Path: p, Size: stat.Size(), Mode: stat.Mode(), ModTime: stat.ModTime(),
		BlockSize: int64(status.GetBlocksize()), Replication: int(status.GetBlockReplication()),
		Owner: status.GetOwner(), Group: status.GetGroup(),
	}
	if !stat.IsDir() {
		info.Version = fmt.Sprintf("%x-%x-%x", status.GetFileId(), status.GetModificationTime(), info.Size)
	}
	return info
}

func (h *hdfsStore) List(ctx context.Context, dir Path) (infos []Info, err error) {
	err = h.do(ctx, "list", dir, func(c *hdfsConnection) error {
		file, err := c.Open(dir.name)
		if err != nil {
			return err
		}
		defer file.Close()
		if !file.Stat().IsDir() {
			return syscall.ENOTDIR
		}
		entries, err := file.Readdir(0)
		for _, entry := range entries {
			infos = append(infos, hdfsInfo(dir.Join(entry.Name()), entry))
		}
		return err
	})
	return infos, err
}

func (h *hdfsStore) Open(ctx context.Context, p Path, offset int64) (io.ReadCloser, error) {
	var version string
	open := func(offset int64) (body io.ReadCloser, err error) {
		err = h.do(ctx, "open", p, func(c *hdfsConnection) error {
			file, err := c.Open(p.name)
			if err != nil {
				return err
			}
			info := hdfsInfo(p, file.Stat())
			version = cmp.Or(version, info.Version)
			switch {
			case info.IsDir():
				return syscall.EISDIR
			case hdfsStatus(file.Stat()).GetEcPolicy() != nil:
				return errErasureCoded
			case info.Version != version:
				return ErrChanged
			}
			// The library would read an unclosed file up to its last whole block, and report no error.
			if err := h.direct.CheckClosed(ctx, p.name); err != nil {
				return err
			}
			// Reading nothing fetches the blocks' locations, which is worth retrying here.
			if _, err := file.Read(nil); err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a lost connection
				return err
			}
			if _, err := file.Seek(offset, io.SeekStart); err != nil {
				body = io.NopCloser(&io.LimitedReader{}) // past the end
				return file.Close()
			}
			body = hdfsReader{bufio.NewReaderSize(file, hdfsPacket), file}
			return nil
		})
		return body, err
	}
	body, err := open(offset)
	if err != nil {
		return nil, err
	}
	return &resumingReader{ctx: ctx, path: p, offset: offset, body: body, reopen: open}, nil
}

type hdfsReader struct {
	io.Reader
	io.Closer
}

func (h *hdfsStore) Mkdir(ctx context.Context, dir Path) error {
	err := h.do(ctx, "mkdir", dir, func(c *hdfsConnection) error { return c.Mkdir(dir.name, 0o777&^h.settings.Umask) })
	if errors.Is(err, fs.ErrExist) {
		if info, statErr := h.Stat(ctx, dir); statErr != nil || info.IsDir() {
			return statErr
		}
	}
	return err
}

func (h *hdfsStore) RemoveAll(ctx context.Context, p Path) error {
	if p.IsRoot() {
		return pathError("remove", p, errRemoveRoot)
	}
	return h.do(ctx, "remove", p, func(c *hdfsConnection) error { return c.RemoveAll(p.name) })
}

func (h *hdfsStore) Rename(ctx context.Context, from, to Path) error {
	err := h.rename(ctx, from, to, false)
	// A file and a directory in each other's way get a plain IOException.
	if e, ok := errors.AsType[*nameNodeError](err); ok && e.kind == nil {
		if exists, _ := Exists(ctx, h, to); exists {
			e.kind = fs.ErrExist
		}
	}
	return err
}

func (h *hdfsStore) rename(ctx context.Context, from, to Path, replace bool) error {
	if err := checkRemoteName(to); err != nil {
		return pathError("rename", to, err)
	}
	send := h.direct.Rename(from.name, to.name, replace)
	return h.do(ctx, "rename", from, func(*hdfsConnection) error { return send(ctx) })
}

// Chmod implements [ModeSetter].
func (h *hdfsStore) Chmod(ctx context.Context, p Path, mode fs.FileMode) error {
	bits := mode.Perm()
	if mode&fs.ModeSticky != 0 {
		bits |= 0o1000
	}
	return h.do(ctx, "chmod", p, func(c *hdfsConnection) error { return c.Chmod(p.name, bits) })
}

// Blocks implements [Locator].
func (h *hdfsStore) Blocks(ctx context.Context, p Path) ([]Block, error) {
	var located []namenode.Block
	err := h.do(ctx, "locate", p, func(*hdfsConnection) (err error) {
		located, err = h.direct.Blocks(ctx, p.name)
		return err
	})
	var blocks []Block
	for _, b := range located {
		block := Block{Offset: b.Offset, Length: b.Length}
		for _, node := range b.DataNodes {
			block.Replicas = append(block.Replicas, Replica(node))
		}
		blocks = append(blocks, block)
	}
	return blocks, err
}

// trashInterval returns the NameNode's own fs.trash.interval.
func (h *hdfsStore) trashInterval(ctx context.Context, p Path) (minutes int64, err error) {
	err = h.do(ctx, "remove", p, func(c *hdfsConnection) error {
		minutes = c.defaults.TrashInterval
		return nil
	})
	return minutes, err
}
