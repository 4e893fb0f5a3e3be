package rpc

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/heddle/heddle/internal/identity"
)

// liveTLS shakes hands with the credentials of the moment, so that a renewal
// needs no restart. The roles are those that the other end may have.
type liveTLS struct {
	credentials.TransportCredentials
	own   *identity.Credentials
	roles []identity.Role
}

func newLiveTLS(own *identity.Credentials, roles ...identity.Role) liveTLS {
	return liveTLS{credentials.NewTLS(nil), own, roles}
}

func (l liveTLS) Clone() credentials.TransportCredentials { return l }

func (l liveTLS) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return credentials.NewTLS(l.own.ClientTLS(l.roles[0])).ClientHandshake(ctx, authority, raw)
}

// ServerHandshake has the connection closed when its caller's credentials lapse,
// which ends every stream on it. The caller then connects again, with renewed
// ones or to be told why not.
func (l liveTLS) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := credentials.NewTLS(l.own.ServerTLS(l.roles...)).ServerHandshake(raw)
	if err != nil {
		return nil, nil, err
	}
	open, closed := context.WithCancel(context.Background())
	caller := info.(credentials.TLSInfo).State
	if l.own.Admits(caller) != nil {
		time.AfterFunc(handshakeTimeout, func() { raw.Close() }) // Until then its calls are refused, with the reason.
	} else {
		go func() {
			l.own.AwaitLapse(open, caller)
			if open.Err() == nil {
				raw.Close()
			}
		}()
	}
	return watchedConn{conn, closed}, info, nil
}

type watchedConn struct {
	net.Conn
	closed func()
}

func (c watchedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}
