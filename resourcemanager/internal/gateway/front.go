package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

// A Front serves another system's protocol until ctx ends.
type Front func(ctx context.Context, listener net.Listener, host Host) error

// A Host is what a ResourceManager gives a [Front].
type Host struct {
	*Gateway
	Authority *identity.Authority
	// PagesURL is empty if it serves no web pages.
	PagesURL string
	Metrics  prometheus.Registerer
	Log      *slog.Logger
	// Audit is for a change that the front itself refuses. The leader logs all others.
	Audit func(user, action, target string, outcome error)
}

// AdmitAtFront returns a client for one who has proved that it knows the password of a front's token.
func (g *Gateway) AdmitAtFront(front string, identifier []byte) (*Client, error) {
	bearer, _, err := g.authority.FrontToken(front, identifier)
	if err == nil && time.Now().After(bearer.Expires) {
		err = errors.New("the token expired at " + bearer.Expires.UTC().Format(time.RFC3339))
	}
	if err == nil {
		err = g.checkUser(bearer)
	}
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	return g.as(identity.Holder{Identity: bearer.Identity, Enrolled: bearer.Enrolled})
}

// Upload puts a small file in the cluster store, so that a launch can name it.
func (c *Client) Upload(ctx context.Context, name string, content []byte) (*heddlev1.File, error) {
	sum := sha256.Sum256(content)
	file := &heddlev1.File{Name: name, Digest: hex.EncodeToString(sum[:]), Size: int64(len(content))}
	_, err := failover.Call(ctx, c.leader, func(ctx context.Context, conn grpc.ClientConnInterface) (*heddlev1.UploadFileResponse, error) {
		stream, err := heddlev1.NewClientServiceClient(conn).UploadFile(ctx)
		if err != nil {
			return nil, err
		}
		if err = stream.Send(&heddlev1.UploadFileRequest{Digest: file.GetDigest(), Size: file.GetSize()}); err == nil {
			err = rpc.SendChunks(bytes.NewReader(content), func(chunk []byte) error { return stream.Send(&heddlev1.UploadFileRequest{Data: chunk}) })
		}
		if err != nil && !errors.Is(err, io.EOF) { // After io.EOF the cause comes from the receiving side.
			return nil, err
		}
		return stream.CloseAndRecv()
	})
	return file, err
}
