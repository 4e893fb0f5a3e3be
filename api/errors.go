package api

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/internal/cluster/failover"
)

// Errors match these through [errors.Is].
var (
	// ErrNoLeader means that no ResourceManager answered as leader in time. The
	// call may still have taken effect.
	ErrNoLeader = failover.ErrNoLeader
	// ErrNotFound means that there is no such application or record.
	ErrNotFound = errors.New("not found")
	// ErrClaimed means that another application holds the name.
	ErrClaimed = errors.New("claimed by another application")
	// ErrReplaced means that this ApplicationMaster has a successor or that its
	// application is over. It should exit, and leave shared files alone.
	ErrReplaced = errors.New("this ApplicationMaster has been replaced")
)

var sentinels = map[codes.Code]error{codes.NotFound: ErrNotFound, codes.AlreadyExists: ErrClaimed, codes.Aborted: ErrReplaced}

// A serverError is a server's answer without gRPC's wrapping. [status.Code] still works on it.
type serverError struct{ status *status.Status }

func (r serverError) Error() string              { return r.status.Message() }
func (r serverError) GRPCStatus() *status.Status { return r.status }

func (r serverError) Is(target error) bool { return target == sentinels[r.status.Code()] }

// plain makes an RPC's error fit to show to a user.
func plain(err error) error {
	if answer, ok := status.FromError(err); ok && err != nil {
		return serverError{answer}
	}
	return err
}

// plainConn is a connection to the leader whose errors are [plain].
type plainConn struct{ *failover.Leader }

func (c plainConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return plain(c.Leader.Invoke(ctx, method, request, reply, options...))
}
