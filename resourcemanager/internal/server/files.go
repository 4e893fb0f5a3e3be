package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/tally"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/resourcemanager/internal/clusterstore"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

// requireLead keeps files with the leader, which alone knows which ones to keep.
func (s *Server) requireLead(ctx context.Context) error {
	_, err := replica.Peek(ctx, s.Replica, (*leader.Leader).Term)
	return err
}

func (s clientService) HasFile(ctx context.Context, request *heddlev1.HasFileRequest) (*heddlev1.HasFileResponse, error) {
	present, err := s.hasFile(ctx, rpc.Caller(ctx).Name, request.GetDigest())
	return &heddlev1.HasFileResponse{Present: present}, err
}

func (s *Server) hasFile(ctx context.Context, user, digest string) (bool, error) {
	if err := leader.CheckDigest(digest); err != nil {
		return false, err
	}
	if err := s.requireLead(ctx); err != nil {
		return false, err
	}
	present, err := s.Store.HasFile(ctx, user, digest)
	return present, storeError(ctx, err)
}

type uploadStream = grpc.ClientStreamingServer[heddlev1.UploadFileRequest, heddlev1.UploadFileResponse]

func (s clientService) UploadFile(stream uploadStream) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	accept := func() error { return stream.SendHeader(metadata.MD{}) }
	if err := s.receiveFile(stream.Context(), first, accept, &chunkReader{stream, first.GetData()}); err != nil {
		return err
	}
	return stream.SendAndClose(new(heddlev1.UploadFileResponse))
}

// A chunkReader reads the data of an upload's messages.
type chunkReader struct {
	stream uploadStream
	unread []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		next, err := r.stream.Recv()
		if err != nil {
			return 0, err
		}
		r.unread = next.GetData()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// receiveDirectly implements [uploadstream.Receiver]. No interceptor has identified its caller.
func (s *Server) receiveDirectly(ctx context.Context, offer *heddlev1.UploadFileRequest, accept func() error, content io.Reader) error {
	ctx, err := s.identify(ctx)
	if err != nil {
		return err
	}
	return s.receiveFile(ctx, offer, accept, content)
}

func (s *Server) receiveFile(ctx context.Context, offer *heddlev1.UploadFileRequest, accept func() error, content io.Reader) error {
	if err := leader.CheckDigest(offer.GetDigest()); err != nil {
		return err
	}
	if err := s.requireLead(ctx); err != nil {
		return err
	}
	room := &uploadRoom{Server: s, user: rpc.Caller(ctx).Name, content: content}
	defer func() { s.uploads.release(room.user, room.reserved) }()
	if err := room.growTo(max(offer.GetSize(), int64(len(offer.GetData())))); err != nil {
		return err
	}
	if err := accept(); err != nil {
		return err
	}
	if err := s.Store.PutFile(ctx, room.user, offer.GetDigest(), room); err != nil {
		return cmp.Or(room.refusal, storeError(ctx, err))
	}
	s.uploads.note(room.user, storelayout.FileName(room.user, offer.GetDigest()), units.Bytes(room.received), time.Now())
	return nil
}

// An uploadRoom is what one upload has reserved of its user's part of the store.
type uploadRoom struct {
	*Server
	user     string
	reserved units.Bytes

	content  io.Reader
	received int64
	refusal  error
}

// Read reserves more if the content is larger than the size that was stated.
func (r *uploadRoom) Read(p []byte) (int, error) {
	n, err := r.content.Read(p)
	r.received += int64(n)
	if r.refusal = r.growTo(r.received); r.refusal != nil {
		return 0, r.refusal
	}
	return n, err
}

func (r *uploadRoom) growTo(size int64) error {
	if units.Bytes(size) > r.MaxFileSize {
		return status.Errorf(codes.ResourceExhausted, "the file is larger than the cluster's maxFileSize of %s", r.MaxFileSize)
	}
	more := max(units.Bytes(size), leastCharge) - r.reserved
	if more <= 0 {
		return nil
	}
	if used, ok := r.uploads.reserve(r.user, more, r.MaxStoredPerUser); !ok {
		return status.Errorf(codes.ResourceExhausted,
			"%s has %s of files in the cluster store, and this one would pass the cluster's maxStoredPerUser of %s; "+
				"a file is removed %v after its last use",
			r.user, used-r.reserved, r.MaxStoredPerUser, clusterstore.KeepUnused)
	}
	r.reserved += more
	return nil
}

// storeError is final, so that a user hears of a full or missing store instead
// of waiting on it.
func storeError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	case errors.Is(err, clusterstore.ErrWrongDigest):
		return status.Error(codes.InvalidArgument, err.Error())
	default:
		return status.Errorf(codes.Internal, "the cluster store failed: %v", err)
	}
}

// leastCharge is what the smallest file counts as, so that a limit on bytes also
// bounds the number of files.
const leastCharge = 256 * units.KiB

// uploads counts what each user's files take in the cluster store, those on
// their way included. It is safe for concurrent use.
type uploads struct {
	mu     sync.Mutex
	byUser map[string]units.Bytes
	stored map[string]storedFile // By stored name.
}

type storedFile struct {
	user   string
	charge units.Bytes
	noted  time.Time
}

// reserve adds to a user's count, unless that would pass limit.
func (u *uploads) reserve(user string, size, limit units.Bytes) (used units.Bytes, ok bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	used = u.byUser[user]
	if size > limit-used {
		return used, false
	}
	u.add(user, size)
	return used, true
}

func (u *uploads) add(user string, size units.Bytes) {
	if u.byUser == nil {
		u.byUser, u.stored = map[string]units.Bytes{}, map[string]storedFile{}
	}
	tally.Add(u.byUser, user, size)
}

// release undoes reserve.
func (u *uploads) release(user string, size units.Bytes) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.add(user, -size)
}

// note counts a file that is in the store, once however often it is told.
func (u *uploads) note(user, name string, size units.Bytes, now time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	charge := max(size, leastCharge)
	u.add(user, charge-u.stored[name].charge)
	u.stored[name] = storedFile{user, charge, now}
}

// keepOnly stops counting the files that a listing, begun at a time, did not find.
func (u *uploads) keepOnly(found map[string]units.Bytes, listed time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.stored, func(name string, file storedFile) bool {
		if _, present := found[name]; present || !file.noted.Before(listed) {
			return false
		}
		u.add(file.user, -file.charge)
		return true
	})
}
