package hdfs

import (
	"context"
	"fmt"
	"iter"
	"net"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
)

const tokenKind = "HDFS_DELEGATION_TOKEN"

// services yields the names that a token for the name service may have. Hadoop knows a lone NameNode by its IP address.
func (s Settings) services() iter.Seq[string] {
	return func(yield func(string) bool) {
		if !yield("ha-hdfs:"+s.Name) || len(s.NameNodes) > 1 || !yield(s.NameNodes[0]) {
			return
		}
		host, port, _ := net.SplitHostPort(s.NameNodes[0])
		addresses, _ := net.DefaultResolver.LookupHost(context.Background(), host) // Dialling reports a failure.
		for _, address := range addresses {
			if address != host && !yield(net.JoinHostPort(address, port)) {
				return
			}
		}
	}
}

func (s Settings) findToken(tokens []token.Token) *token.Token {
	if len(tokens) == 0 {
		return nil
	}
	for service := range s.services() {
		for _, t := range tokens {
			if t.Kind == tokenKind && t.Service == service {
				return &t
			}
		}
	}
	return nil
}

// Aliases returns a token under each name by which a client may look for it.
func (h *Store) Aliases(t token.Token) (aliases []token.Token) {
	for service := range h.settings.services() {
		t.Service = service
		aliases = append(aliases, t)
	}
	return aliases
}

// Token returns the token that the store uses, if it has one.
func (h *Store) Token() *token.Token { return h.credentials.Token }

// Renewer returns the name that a token must give as its renewer for this store to renew it.
// It is empty without a Kerberos login, since a token does not allow that.
func (h *Store) Renewer() string {
	switch c := h.credentials; {
	case c.Login == nil:
		return ""
	case c.AsProxy:
		return c.User
	default:
		return c.Login.Principal.String()
	}
}

// call makes a call that is about no path, and safe to repeat.
func (h *Store) call(ctx context.Context, method string, request, response proto.Message) error {
	return h.retry(ctx, func() error { return h.direct.Call(ctx, method, request, response) })
}

func (h *Store) tokenError(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s a delegation token of hdfs://%s: %w", verb, h.Name(), reword(err))
}

// NewToken gets a token of the store's user, whose service is the store's name. From a NameNode without
// security it is an empty one, with which a client can go on as far as it is allowed to fall back.
func (h *Store) NewToken(ctx context.Context, renewer string) (token.Token, error) {
	var response hadooppb.TokenMessage
	err := h.call(ctx, "getDelegationToken", &hadooppb.GetTokenRequest{Renewer: &renewer}, &response)
	t := token.FromProto(response.GetToken())
	t.Kind, t.Service = tokenKind, h.Name()
	return t, h.tokenError("get", err)
}

// CancelToken ends a token. One that has ended is no error.
func (h *Store) CancelToken(ctx context.Context, t token.Token) error {
	err := h.call(ctx, "cancelDelegationToken", &hadooppb.TokenMessage{Token: t.Proto()}, new(emptypb.Empty))
	if isException(err, ipc.InvalidToken) {
		return nil
	}
	return h.tokenError("cancel", err)
}

// CancelForOwner is [Store.CancelToken] for a token that somebody else has handed over. A NameNode
// checks the password only at a renewal, so without one, anybody who knew the identifier of
// another user's token, as from a log, could have its renewer cancel it.
func (h *Store) CancelForOwner(ctx context.Context, t token.Token) error {
	switch _, err := h.renewToken(ctx, t); {
	case isException(err, ipc.InvalidToken):
		return nil
	case err != nil:
		return h.tokenError("cancel", err)
	}
	return h.CancelToken(ctx, t)
}

func (h *Store) renewToken(ctx context.Context, t token.Token) (expires time.Time, _ error) {
	var response hadooppb.RenewTokenResponse
	err := h.call(ctx, "renewDelegationToken", &hadooppb.TokenMessage{Token: t.Proto()}, &response)
	return time.UnixMilli(int64(response.GetExpiresMillis())), err
}

// KeepToken renews a token at once, and again whenever a third of its time has passed, until ctx ends
// or the token does. It tells warn of each failure.
func (h *Store) KeepToken(ctx context.Context, t token.Token, warn func(error)) {
	delegation, err := t.Delegation()
	if err != nil {
		warn(h.tokenError("renew", err))
		return
	}
	pauses := retry.Doubling(time.Second, 5*time.Minute)
	for wait := time.Duration(0); retry.Sleep(ctx, wait) == nil; {
		switch expires, err := h.renewToken(ctx, t); {
		case ctx.Err() != nil:
			return
		case isException(err, ipc.InvalidToken):
			warn(h.tokenError("renew", err))
			return
		case err != nil:
			warn(h.tokenError("renew", err))
			wait = pauses.NextBackOff()
		case !expires.Before(delegation.Ends):
			warn(fmt.Errorf("the delegation token of hdfs://%s cannot be renewed beyond %s (dfs.namenode.delegation.token.max-lifetime)",
				h.Name(), delegation.Ends.Format(time.RFC3339)))
			return
		default:
			pauses.Reset()
			wait = max(time.Until(expires)/3, time.Second)
		}
	}
}
