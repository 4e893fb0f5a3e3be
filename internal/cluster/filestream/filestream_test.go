package filestream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

var ada = identity.Identity{Role: identity.User, Name: "ada"}

type sendFunc = func(*heddlev1.FileChunk) error

// A node lets users read files, since their credentials can be revoked.
type node struct {
	identitytest.Cluster
	t      *testing.T
	own    *identity.Credentials
	ref    *heddlev1.NodeRef
	server *grpc.Server
}

func startNode(t *testing.T, options ...grpc.ServerOption) node {
	n := node{Cluster: identitytest.New(t), t: t}
	n.own = n.Credentials(identity.Identity{Role: identity.Node, Name: "node-1"})
	n.server = rpc.NewServer(n.own, rpc.Access{direct.Method: identity.User, "other": identity.ResourceManager}, options...)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = n.server.Serve(listener) }()
	t.Cleanup(n.server.Stop)
	n.ref = &heddlev1.NodeRef{Name: "node-1", Address: listener.Addr().String()}
	return n
}

func (n node) read(as *identity.Credentials, receive sendFunc) error {
	return Read(n.t.Context(), as, n.ref, new(heddlev1.ReadFilesRequest), receive)
}

func endless(_ context.Context, _ *heddlev1.ReadFilesRequest, buffer []byte, send sendFunc) error {
	for {
		if err := send(&heddlev1.FileChunk{Data: buffer}); err != nil {
			return err
		}
	}
}

var errEnough = errors.New("enough")

func takeOne(*heddlev1.FileChunk) error { return errEnough }

func TestOnlyCallersThatGRPCWouldTakeAreAnswered(t *testing.T) {
	n := startNode(t, Handle(t.Context(), endless))
	user := n.Credentials(ada)
	if err := n.read(user, takeOne); !errors.Is(err, errEnough) || errors.Is(err, ErrNoAnswer) {
		t.Fatalf("a rightful caller gets %v", err)
	}
	refused := func(who string, n node, as *identity.Credentials) {
		if err := n.read(as, takeOne); !errors.Is(err, ErrNoAnswer) {
			t.Errorf("%s gets %v", who, err)
		}
	}
	refused("another role", n, n.Credentials(identity.Identity{Role: identity.ResourceManager, Name: "rm-1"}))
	refused("another cluster's user", n, identitytest.New(t).Credentials(ada))
	other := n
	other.ref = &heddlev1.NodeRef{Name: "node-2", Address: n.ref.GetAddress()}
	refused("a caller of another node", other, user)
	earlier := startNode(t)
	refused("a caller of a node that has only gRPC", earlier, earlier.Credentials(ada))

	revocations := &heddlev1.Revocations{Users: []*heddlev1.Revocation{{Name: "ada", Time: timestamppb.Now()}}}
	err := n.read(user, func(*heddlev1.FileChunk) error {
		if revocations != nil {
			n.own.SetRevocations(revocations)
			revocations = nil
		}
		return nil
	})
	if err == nil || errors.Is(err, ErrNoAnswer) {
		t.Errorf("a call whose credentials are revoked ends with %v", err)
	}
	refused("a revoked user", n, user)
}

func TestStoppingCutsOffACallerThatDoesNotRead(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	n := startNode(t, Handle(ctx, endless))
	err := n.read(n.Credentials(ada), func(*heddlev1.FileChunk) error {
		cancel()
		n.server.Stop()
		return nil
	})
	if err == nil || errors.Is(err, ErrNoAnswer) {
		t.Errorf("the call ends with %v", err)
	}
}

func TestCallsPastTheLimitAreLeftToGRPC(t *testing.T) {
	n := startNode(t, Handle(t.Context(), func(ctx context.Context, _ *heddlev1.ReadFilesRequest, buffer []byte, send sendFunc) error {
		_, _ = rand.NewChaCha8([32]byte{}).Read(buffer)
		for range 5 { // enough to fill a batch
			_ = send(&heddlev1.FileChunk{Data: buffer})
		}
		<-ctx.Done()
		return nil
	}))
	user, open := n.Credentials(ada), 0
	var openAnother sendFunc
	openAnother = func(*heddlev1.FileChunk) error {
		open++
		if open > 200 {
			return errEnough
		}
		return n.read(user, openAnother)
	}
	if err := n.read(user, openAnother); !errors.Is(err, ErrNoAnswer) || open != 128 {
		t.Errorf("after %d open calls came %v", open, err)
	}
}

// readAll decodes an answer.
func readAll(answer []byte) (content []byte, _ error) {
	b, chunk, r := new(buffers), new(heddlev1.FileChunk), bytes.NewReader(answer)
	for {
		if more, err := b.readFrame(r, chunk); err != nil || !more {
			return content, err
		}
		content = append(append(content, chunk.GetData()...), chunk.GetProblem()...)
	}
}

func TestAnswersArriveWholeOrFail(t *testing.T) {
	text, noise := bytes.Repeat([]byte("compress"), chunkSize/8), make([]byte, chunkSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, c := range []struct {
		lag         time.Duration
		compressors int64
		wantSmall   bool
	}{{maxLag, 1, true}, {-maxLag, 1, false}, {maxLag, 0, false}} {
		var answer bytes.Buffer
		s := &sender{conn: &answer, compressors: semaphore.NewWeighted(c.compressors), buffers: new(buffers)}
		for _, chunk := range []*heddlev1.FileChunk{{Data: noise}, {Data: text}, {Problem: "missing"}} {
			s.link.lag = c.lag
			_ = s.send(chunk) // A buffer takes everything.
		}
		_ = s.writeFrame(end, 0, nil)
		if got, err := readAll(answer.Bytes()); err != nil || !bytes.Equal(got, slices.Concat(noise, text, []byte("missing"))) {
			t.Errorf("with %+v came %d bytes and %v", c, len(got), err)
		}
		if small := answer.Len() < chunkSize*3/2; small != c.wantSmall {
			t.Errorf("with %+v the answer has %d bytes", c, answer.Len())
		}
		for _, short := range []int{1, headerSize, headerSize + 1, answer.Len()} {
			if _, err := readAll(answer.Bytes()[:answer.Len()-short]); !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("without its last %d bytes the answer gives %v", short, err)
			}
		}
	}
	for name, frame := range map[string]string{
		"an unknown kind":         "\x09\x00\x00\x00\x00\x00\x00\x00\x00",
		"too large a chunk":       "\x01\x00\x00\x00\x00\xff\xff\xff\xff",
		"a block of 256 MiB":      "\x02\x00\x00\x00\x00\x05\x00\x00\x00\x80\x80\x80\x80\x01",
		"a block with no content": "\x02\x00\x00\x00\x00\x01\x00\x00\x00\x05",
	} {
		if _, err := readAll(append([]byte(frame), make([]byte, headerSize)...)); err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestOnlyALinkThatStaysSlowIsCompressedFor(t *testing.T) {
	var l link
	run := func(gigabits time.Duration) {
		for range 500 {
			l.wrote(chunkSize, 8*chunkSize/gigabits)
		}
	}
	run(10)
	l.wrote(chunkSize, 20*time.Millisecond)
	if l.slow() {
		t.Error("one pause makes 10 Gbit/s slow")
	}
	run(1)
	if !l.slow() {
		t.Error("1 Gbit/s is not slow")
	}
	l.wrote(chunkSize, time.Minute)
	run(10)
	if l.slow() {
		t.Error("a link that has recovered stays slow")
	}
}
