package failover

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

// MembersKey is the response header in which a ResourceManager lists the
// addresses of all that it knows.
const MembersKey = "heddle-resourcemanagers"

// A member is the connection to one ResourceManager.
type member struct {
	address string
	conn    *grpc.ClientConn
}

// members are the ResourceManagers that a caller was given, and then those it
// has been told of. None is ever dropped, since the teller may be out of date.
type members struct {
	own   *identity.Credentials
	given []string

	mu     sync.Mutex
	all    []member
	grown  chan struct{} // Closed and replaced when all grows.
	closed bool
	// notes is the file that keeps noted, the addresses beyond those given that
	// the latest leader has listed.
	notes string
	noted []string
}

// from returns the members after the first few, and a channel that is closed
// when there are more.
func (m *members) from(index int) ([]member, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.all[index:], m.grown
}

// add needs mu.
func (m *members) add(addresses []string) error {
	for _, address := range addresses {
		if m.closed || slices.ContainsFunc(m.all, func(known member) bool { return known.address == address }) {
			continue
		}
		// TLS has a read buffer already, and a window that grows costs a ping for each heartbeat.
		conn, err := rpc.Dial(address, m.own, identity.ResourceManager, rpc.WithShortKeepalive(), grpc.WithReadBufferSize(0),
			grpc.WithStaticStreamWindowSize(rpc.Window), grpc.WithStaticConnWindowSize(rpc.Window), grpc.WithIdleTimeout(0),
			grpc.WithChainUnaryInterceptor(m.hearCall), grpc.WithChainStreamInterceptor(m.hearStream))
		if err != nil {
			return err
		}
		m.all = append(m.all, member{address, conn})
		close(m.grown)
		m.grown = make(chan struct{})
	}
	return nil
}

// hear takes in the header of an answer, which was a leader's unless it failed.
// Whatever goes wrong here, the next answer brings the same news.
func (m *members) hear(header metadata.MD, failure error) {
	listed := header.Get(MembersKey)
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(listed) == 0 || m.add(listed) != nil || failure != nil {
		return
	}
	news := slices.DeleteFunc(slices.Clone(listed), func(address string) bool { return slices.Contains(m.given, address) })
	if slices.Equal(news, m.noted) {
		return
	}
	m.noted = news
	if m.notes != "" {
		_ = saveNotes(m.notes, news)
	}
}

func (m *members) hearCall(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	var header metadata.MD
	err := invoke(ctx, method, request, reply, conn, append(options, grpc.Header(&header))...)
	m.hear(header, err)
	return err
}

func (m *members) hearStream(
	ctx context.Context, kind *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := open(ctx, kind, conn, method, options...)
	if err != nil {
		return nil, err
	}
	return &heardStream{ClientStream: stream, members: m}, nil
}

type heardStream struct {
	grpc.ClientStream
	members *members
	heard   bool
}

func (s *heardStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if !s.heard {
		s.heard = true
		header, _ := s.Header() // A stream that failed this early has none.
		s.members.hear(header, err)
	}
	return err
}

// Remember adds the ResourceManagers that are noted in a file, and from now on
// notes there those that a leader lists beyond the ones given to [Dial].
func (l *Leader) Remember(path string) error {
	noted, err := loadNotes(path)
	m := &l.members
	m.mu.Lock()
	defer m.mu.Unlock()
	m.notes, m.noted = path, noted
	return errors.Join(err, m.add(noted))
}

// Addresses returns those given to [Dial], and any others that the latest leader has listed.
func (l *Leader) Addresses() []string {
	m := &l.members
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Concat(m.given, m.noted)
}

// Close closes the connections.
func (l *Leader) Close() error {
	m := &l.members
	m.mu.Lock()
	m.closed = true
	all := m.all
	m.mu.Unlock()
	var errs []error
	for _, known := range all {
		errs = append(errs, known.conn.Close())
	}
	return errors.Join(errs...)
}

// notesSuffix sets the file apart from 0.1.0's, which is a bare list that no checksum fits into.
const notesSuffix = ".checked"

func saveNotes(path string, addresses []string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	data := checksum.Line.Add([]byte(strings.Join(addresses, "\n") + "\n"))
	if err := renameio.WriteFile(path+notesSuffix, data, 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return os.RemoveAll(path)
}

func loadNotes(path string) ([]string, error) {
	data, err := os.ReadFile(path + notesSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = os.ReadFile(path)
	} else if err == nil {
		if data, err = checksum.Line.Verify(data); err != nil {
			return nil, fmt.Errorf("%s %w: remove it, and see that the configuration names a present ResourceManager", path+notesSuffix, err)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(data)), err
}
