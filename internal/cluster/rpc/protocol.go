package rpc

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/internal/base/version"
)

const (
	protocolKey    = "heddle-protocols"
	protocolFormat = "%d-%d"
)

// callMetadata is sent with every call of a connection.
type callMetadata map[string]string

func stateProtocols() callMetadata {
	own := version.Protocols()
	return callMetadata{protocolKey: fmt.Sprintf(protocolFormat, own.Oldest, own.Newest)}
}

func (m callMetadata) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return m, nil
}

func (callMetadata) RequireTransportSecurity() bool { return true }

// checkProtocols refuses a caller that has no protocol in common with this build.
// One that states none, as generated clients do, speaks the first.
func checkProtocols(ctx context.Context) error {
	caller := version.Range{Oldest: 1, Newest: 1}
	for _, stated := range metadata.ValueFromIncomingContext(ctx, protocolKey) {
		if _, err := fmt.Sscanf(stated, protocolFormat, &caller.Oldest, &caller.Newest); err != nil {
			return status.Errorf(codes.InvalidArgument, "%s is %.40q, but must be the oldest and the newest, as in 1-2", protocolKey, stated)
		}
	}
	if err := version.Protocols().Meet("the server", caller, "the caller"); err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	return nil
}
