package rpc

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/heddle/heddle/internal/base/connlimit"
	"github.com/heddle/heddle/internal/cluster/identity"
)

// liveTLS shakes hands with the credentials of the moment, so that a renewal
// needs no restart. The roles are those that the other end may have.
type liveTLS struct {
	credentials.TransportCredentials
	own   *identity.Credentials
	roles []identity.Role
	// serverName, if set, is the only name that a server may have.
	serverName string
	// unproven has a server's callers until they have shown good credentials.
	unproven *connlimit.Limiter
}

func newLiveTLS(own *identity.Credentials, roles ...identity.Role) liveTLS {
	return liveTLS{TransportCredentials: credentials.NewTLS(nil), own: own, roles: roles}
}

func (l liveTLS) Clone() credentials.TransportCredentials { return l }

func (l liveTLS) ClientHandshake(ctx context.Context, authority string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config := l.own.ClientTLS(l.roles[0])
	if l.serverName != "" {
		config = l.own.ClientTLSFor(identity.Identity{Role: l.roles[0], Name: l.serverName})
	}
	return credentials.NewTLS(config).ClientHandshake(ctx, authority, raw)
}

// ServerHandshake has the connection closed when its caller's credentials lapse,
// which ends every stream on it. The caller then connects again, with renewed
// ones or to be told why not.
func (l liveTLS) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	release := l.unproven.Hold(raw)
	conn, info, err := credentials.NewTLS(l.own.ServerTLS(l.roles...)).ServerHandshake(raw)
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
