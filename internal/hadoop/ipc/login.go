package ipc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/kerberos"
)

// The states of a SASL packet.
const (
	saslSuccess uint32 = iota
	saslNegotiate
	saslInitiate
	saslChallenge
	saslResponse
	saslWrap
)

// maxLoginSteps is more than either mechanism takes.
const maxLoginSteps = 5

// Credentials say who a client is. With neither a token nor a login, it only claims to be User.
type Credentials struct {
	User string
	// Token comes before Login.
	Token *token.Token
	Login *kerberos.Login
	// AsProxy has Login act for User.
	AsProxy bool

	// ServerPrincipal is who the servers must be. Its _HOST stands for the host dialled.
	// ServerPattern is a glob that replaces it.
	ServerPrincipal, ServerPattern string
	// Protections are the levels accepted, the preferred one first.
	Protections []sasl.Protection
	// AllowSimple accepts a server that has no security.
	AllowSimple bool
}

func loginFailed(format string, args ...any) error { return Errorf(LoginFailed, format, args...) }

// logIn starts a connection. It returns the stream for calls, and the user to name in the connection's context.
func (c Credentials) logIn(ctx context.Context, conn io.ReadWriter, address string, client []byte) (io.ReadWriter, *hadooppb.User, error) {
	claimed := &hadooppb.User{Name: &c.User}
	if c.Token == nil && c.Login == nil {
		_, err := io.WriteString(conn, plainPreamble)
		return conn, claimed, err
	}
	peer := saslPeer{conn, client}
	if _, err := io.WriteString(conn, saslPreamble); err != nil {
		return nil, nil, err
	}
	offer, err := peer.ask(&hadooppb.Sasl{State: new(saslNegotiate)})
	if err != nil {
		return nil, nil, err
	}
	method := findMethod(offer, "KERBEROS")
	if c.Token != nil {
		method = findMethod(offer, "TOKEN")
	}
	if method == nil {
		return conn, claimed, c.fallBack(peer, offer, address)
	}
	mechanism, err := c.mechanism(ctx, method, address)
	if err != nil {
		return nil, nil, loginFailed("%v", err)
	}
	layer, err := peer.run(mechanism, method)
	if err != nil {
		return nil, nil, c.explain(err, address)
	}
	if c.Token != nil || !c.AsProxy {
		claimed = nil
	}
	return peer.protect(layer), claimed, nil
}

func findMethod(offer *hadooppb.Sasl, name string) *hadooppb.SaslMethod {
	for _, method := range offer.GetMethods() {
		if method.GetName() == name {
			return method
		}
	}
	return nil
}

// fallBack goes on without security, if that is allowed. A server that offers nothing else answers with success at once.
func (c Credentials) fallBack(peer saslPeer, offer *hadooppb.Sasl, address string) error {
	switch {
	case !c.AllowSimple:
		return loginFailed("%s does not use Kerberos; to accept that, set ipc.client.fallback-to-simple-auth-allowed to true", address)
	case offer.GetState() == saslSuccess:
		return nil
	default:
		_, err := peer.ask(&hadooppb.Sasl{State: new(saslInitiate), Methods: []*hadooppb.SaslMethod{{Name: new("SIMPLE"), Mechanism: new("")}}})
		return err
	}
}

func (c Credentials) mechanism(ctx context.Context, method *hadooppb.SaslMethod, address string) (sasl.Mechanism, error) {
	name := method.GetProtocol() + "/" + method.GetServerId()
	if c.Token != nil {
		user, password := c.Token.Login()
		return &sasl.Digest{User: user, Password: password, URI: name, Accepted: c.Protections}, nil
	}
	server := kerberos.Principal{Name: name, Realm: kerberos.ParsePrincipal(c.ServerPrincipal).Realm}
	if err := c.checkServer(ctx, server, address); err != nil {
		return nil, err
	}
	ticket, err := c.Login.Ticket(server)
	return &sasl.GSSAPI{Ticket: ticket, Accepted: c.Protections}, err
}

// checkServer keeps a server from naming any principal whose key it happens to have.
func (c Credentials) checkServer(ctx context.Context, server kerberos.Principal, address string) error {
	if c.ServerPattern != "" {
		flatten := strings.NewReplacer("/", " ").Replace // Here a star matches slashes too.
		if matches, _ := doublestar.Match(flatten(kerberos.ParsePrincipal(c.ServerPattern).Name), flatten(server.Name)); !matches {
			return fmt.Errorf("wrong principal: %s says that it is %.200q, which does not match %s", address, server.Name, c.ServerPattern)
		}
		return nil
	}
	wanted := kerberos.ParsePrincipal(c.ServerPrincipal).Name
	fits := func(host string) bool {
		return server.Name == strings.Replace(wanted, "_HOST", strings.ToLower(strings.TrimSuffix(host, ".")), 1)
	}
	host, _, _ := net.SplitHostPort(address)
	if fits(host) || strings.Contains(wanted, "_HOST") && slices.ContainsFunc(otherNames(ctx, host), fits) {
		return nil
	}
	return fmt.Errorf("wrong principal: %s says that it is %.200q, but Hadoop's configuration expects %q", address, server.Name, wanted)
}

// otherNames returns the names of a host's addresses, one of which Hadoop takes for _HOST.
func otherNames(ctx context.Context, host string) (names []string) {
	addresses, _ := net.DefaultResolver.LookupHost(ctx, host) // A failure only leaves fewer names.
	for _, address := range addresses {
		found, _ := net.DefaultResolver.LookupAddr(ctx, address)
		names = append(names, found...)
	}
	return names
}

// explain rewords the end of a login. A server tells a client little of why it refused a ticket.
func (c Credentials) explain(err error, address string) error {
	remote, answered := errors.AsType[*Error](err)
	switch {
	case errors.Is(err, sasl.ErrNoCommonProtection):
		return loginFailed("hadoop.rpc.protection does not suit %s: %v", address, err)
	case !answered || !strings.HasSuffix(remote.Class, ".SaslException"):
		return err
	case c.Token != nil:
		return loginFailed("%s refused the delegation token: %s", address, remote.Text)
	default:
		c.Login.Forget()
		return loginFailed("%s refused the Kerberos ticket of %s (%s): its clock is too far from this host's, or its keytab is out of date",
			address, c.Login.Principal, remote.Text)
	}
}

// A saslPeer exchanges SASL packets with a server.
type saslPeer struct {
	conn   io.ReadWriter
	client []byte
}

func (p saslPeer) send(message *hadooppb.Sasl) error {
	_, err := p.conn.Write(appendPacket(nil, requestHeader(p.client, saslCall, -1), message))
	return err
}

func (p saslPeer) ask(message *hadooppb.Sasl) (*hadooppb.Sasl, error) {
	if err := p.send(message); err != nil {
		return nil, err
	}
	answer := new(hadooppb.Sasl)
	return answer, readResponse(p.conn, maxLoginPacket, saslCall, answer)
}

// run takes a mechanism through its steps.
func (p saslPeer) run(mechanism sasl.Mechanism, method *hadooppb.SaslMethod) (sasl.Layer, error) {
	first, err := mechanism.Step(method.GetChallenge())
	if err != nil {
		return nil, err
	}
	method.Challenge = nil
	message := &hadooppb.Sasl{State: new(saslInitiate), Token: first, Methods: []*hadooppb.SaslMethod{method}}
	for range maxLoginSteps {
		answer, err := p.ask(message)
		if err != nil {
			return nil, err
		}
		message = &hadooppb.Sasl{State: new(saslResponse)}
		if len(answer.GetToken()) > 0 {
			if message.Token, err = mechanism.Step(answer.GetToken()); err != nil {
				return nil, err
			}
		}
		if answer.GetState() != saslChallenge {
			return mechanism.Finish()
		}
	}
	return nil, errors.New("the login does not end")
}

// protect returns the connection as seen through a layer, if there is one.
func (p saslPeer) protect(layer sasl.Layer) io.ReadWriter {
	if layer == nil {
		return p.conn
	}
	return &sasl.Stream{
		Layer: layer,
		Send:  func(wrapped []byte) error { return p.send(&hadooppb.Sasl{State: new(saslWrap), Token: wrapped}) },
		Receive: func() ([]byte, error) {
			var packet hadooppb.Sasl
			err := readResponse(p.conn, maxPacket, saslCall, &packet)
			if remote, answered := errors.AsType[*Error](err); answered {
				// Anybody could have sent it, so it must not pass for an answer such as "no such file".
				err = fmt.Errorf("an unprotected error arrived: %.200s", remote.Text)
			}
			return packet.GetToken(), err
		},
	}
}
