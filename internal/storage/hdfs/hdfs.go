// Package hdfs is the store for one HDFS name service.
package hdfs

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

	gohdfs "github.com/colinmarc/hdfs/v2"

	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/internal/remote"
)

const (
	nameNodeTimeout = 20 * time.Second
	// packetSize is the unit in which DataNodes send and receive.
	packetSize = 64 << 10
)

// Store is one HDFS name service.
type Store struct {
	settings    Settings
	credentials ipc.Credentials
	direct      *ipc.Client
	// encryptsTransfers is the NameNode's dfs.encrypt.data.transfer.
	encryptsTransfers atomic.Bool

	connecting sync.Mutex
	connection atomic.Pointer[connection]
}

type connection struct {
	*gohdfs.Client
	defaults gohdfs.ServerDefaults
}

// New returns a store that connects on first use. With Kerberos, the environment names its token or login.
func New(settings Settings, getenv func(string) string) (*Store, error) {
	credentials, err := settings.credentials(getenv)
	if err != nil {
		return nil, err
	}
	direct := ipc.NewClient(clientProtocol, settings.NameNodes, credentials, nameNodeTimeout)
	return &Store{settings: settings, credentials: credentials, direct: direct}, nil
}

// Name returns the one spelling of the name service.
func (h *Store) Name() string { return h.settings.Name }

func (h *Store) connect() (*connection, error) {
	h.connecting.Lock()
	defer h.connecting.Unlock()
	if c := h.connection.Load(); c != nil {
		return c, nil
	}
	calls := &relay{store: h, writing: map[string]bool{}}
	client, err := gohdfs.NewClient(gohdfs.ClientOptions{
		Addresses:           []string{h.settings.Name},
		User:                h.settings.User,
		UseDatanodeHostname: h.settings.UseHostname,
		NamenodeDialFunc:    func(context.Context, string, string) (net.Conn, error) { return ipc.NewRelay(calls.handle), nil },
		DatanodeDialFunc:    h.dialDataNode,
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
	c := &connection{client, defaults}
	h.connection.Store(c)
	return c, nil
}

// Close ends the connections.
func (h *Store) Close() {
	if c := h.connection.Swap(nil); c != nil {
		_ = c.Close()
	}
	h.direct.Close()
}

// do makes a call about p that is safe to repeat.
func (h *Store) do(ctx context.Context, op string, p storage.Path, call func(*connection) error) error {
	if err := remote.CheckName(p); err != nil {
		return storage.PathError(op, p, err)
	}
	return wrapError(op, p, h.retry(ctx, func() error {
		c, err := h.connect()
		if err != nil {
			return err
		}
		return call(c)
	}))
}

// Stat implements [storage.Store].
func (h *Store) Stat(ctx context.Context, p storage.Path) (info storage.Info, err error) {
	err = h.do(ctx, "stat", p, func(c *connection) error {
		stat, err := c.Stat(p.Name())
		if err == nil {
			info = infoOf(p, stat)
		}
		return err
	})
	return info, err
}

func statusOf(stat fs.FileInfo) *gohdfs.FileStatus { return stat.Sys().(*gohdfs.FileStatus) }

func infoOf(p storage.Path, stat fs.FileInfo) storage.Info {
	status := statusOf(stat)
	info := storage.Info{
		Path: p, Size: stat.Size(), Mode: stat.Mode(), ModTime: stat.ModTime(),
		BlockSize: int64(status.GetBlocksize()), Replication: int(status.GetBlockReplication()),
		Owner: status.GetOwner(), Group: status.GetGroup(),
	}
	if !stat.IsDir() {
		info.Version = fmt.Sprintf("%x-%x-%x", status.GetFileId(), status.GetModificationTime(), info.Size)
	}
	return info
}

// List implements [storage.Store].
func (h *Store) List(ctx context.Context, dir storage.Path) (infos []storage.Info, err error) {
	err = h.do(ctx, "list", dir, func(c *connection) error {
		file, err := c.Open(dir.Name())
		if err != nil {
			return err
		}
		defer file.Close()
		if !file.Stat().IsDir() {
			return syscall.ENOTDIR
		}
		entries, err := file.Readdir(0)
		for _, entry := range entries {
			infos = append(infos, infoOf(dir.Join(entry.Name()), entry))
		}
		return err
	})
	return infos, err
}

// Open implements [storage.Store].
func (h *Store) Open(ctx context.Context, p storage.Path, offset int64) (io.ReadCloser, error) {
	var version string
	open := func(offset int64) (body io.ReadCloser, err error) {
		err = h.do(ctx, "open", p, func(c *connection) error {
			file, err := c.Open(p.Name())
			if err != nil {
				return err
			}
			info := infoOf(p, file.Stat())
			version = cmp.Or(version, info.Version)
			switch {
			case info.IsDir():
				return syscall.EISDIR
			case statusOf(file.Stat()).GetEcPolicy() != nil:
				return errErasureCoded
			case info.Version != version:
				return storage.ErrChanged
			}
			// The library would read an unclosed file up to its last whole block, and report no error.
			if _, err := h.locate(ctx, p, 1); err != nil {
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
			body = reader{bufio.NewReaderSize(file, packetSize), file}
			return nil
		})
		return body, err
	}
	return remote.NewReader(ctx, p, offset, open)
}

type reader struct {
	io.Reader
	io.Closer
}

// Mkdir implements [storage.Store].
func (h *Store) Mkdir(ctx context.Context, dir storage.Path) error {
	err := h.do(ctx, "mkdir", dir, func(c *connection) error { return c.Mkdir(dir.Name(), 0o777&^h.settings.Umask) })
	if errors.Is(err, fs.ErrExist) {
		if info, statErr := h.Stat(ctx, dir); statErr != nil || info.IsDir() {
			return statErr
		}
	}
	return err
}

// RemoveAll implements [storage.Store].
func (h *Store) RemoveAll(ctx context.Context, p storage.Path) error {
	if p.IsRoot() {
		return storage.PathError("remove", p, storage.ErrRemoveRoot)
	}
	return h.do(ctx, "remove", p, func(c *connection) error { return c.RemoveAll(p.Name()) })
}

// Rename implements [storage.Store].
func (h *Store) Rename(ctx context.Context, from, to storage.Path) error {
	err := h.rename(ctx, from, to, false)
	// A file and a directory in each other's way get a plain IOException.
	if e, ok := errors.AsType[*nameNodeError](err); ok && e.kind == nil {
		if exists, _ := storage.Exists(ctx, h, to); exists {
			e.kind = fs.ErrExist
		}
	}
	return err
}

// Chmod implements [storage.ModeSetter].
func (h *Store) Chmod(ctx context.Context, p storage.Path, mode fs.FileMode) error {
	bits := mode.Perm()
	if mode&fs.ModeSticky != 0 {
		bits |= 0o1000
	}
	return h.do(ctx, "chmod", p, func(c *connection) error { return c.Chmod(p.Name(), bits) })
}

// TrashInterval returns the NameNode's own fs.trash.interval.
func (h *Store) TrashInterval(ctx context.Context, p storage.Path) (minutes int64, err error) {
	err = h.do(ctx, "remove", p, func(c *connection) error {
		minutes = c.defaults.TrashInterval
		return nil
	})
	return minutes, err
}
