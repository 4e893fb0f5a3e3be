package rpc

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/heddle/heddle/internal/base/connlimit"
	"github.com/heddle/heddle/internal/cluster/identity"
)

// liveTLS shakes hands with the credentials of the moment, so that a renewal
// needs no restart.
type liveTLS struct {
	credentials.TransportCredentials
	own    *identity.Credentials
	config func() *tls.Config
	// unproven has a server's callers until they have shown good credentials.
	unproven *connlimit.Limiter
	// direct is nil unless the server takes direct calls.
	direct *directServer
}

func newLiveTLS(own *identity.Credentials, config func() *tls.Config) liveTLS {
	return liveTLS{TransportCredentials: credentials.NewTLS(nil), own: own, config: config}
}

func (l liveTLS) Clone() credentials.TransportCredentials { return l }

func (l liveTLS) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return credentials.NewTLS(l.config()).ClientHandshake(ctx, authority, raw)
}

// ServerHandshake answers a direct call itself, and leaves other connections to gRPC.
func (l liveTLS) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config := l.config()
	if l.direct == nil {
		return l.accept(raw, config)
	}
	config.NextProtos = []string{l.direct.Protocol} // gRPC adds its own.
	records := &batchingConn{Conn: raw}
	conn, info, err := l.accept(records, config)
	if err != nil || info.(credentials.TLSInfo).State.NegotiatedProtocol != l.direct.Protocol {
		return conn, info, err
	}
	l.direct.serve(conn, records, info)
	return nil, nil, credentials.ErrConnDispatched
}

// accept has the connection closed when its caller's credentials lapse,
// which ends every stream on it. The caller then connects again, with renewed
// ones or to be told why not.
func (l liveTLS) accept(raw net.Conn, config *tls.Config) (net.Conn, credentials.AuthInfo, error) {
	release := l.unproven.Hold(raw)
	conn, info, err := credentials.NewTLS(config).ServerHandshake(raw)
	if err != nil {
		release()
		return nil, nil, err
	}
	open, closed := context.WithCancel(context.Background())
	caller := info.(credentials.TLSInfo).State
	if l.own.Admits(caller) != nil {
		time.AfterFunc(handshakeTimeout, func() { // Until then its calls are refused, with the reason.
			raw.Close()
			release()
		})
	} else {
		release()
		go func() {
			l.own.AwaitLapse(open, caller)
			if open.Err() == nil {
				raw.Close()
			}
		}()
	}
	return connlimit.OnClose(conn, closed), info, nil
}
