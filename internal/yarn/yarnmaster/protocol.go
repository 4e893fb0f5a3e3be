package yarnmaster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/wake"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

// newServer returns the server of the master protocol, and the one token that it takes until over is closed.
func (a *attempt) newServer(over <-chan struct{}) (*ipc.Server[struct{}], token.Token) {
	own := newToken(a.own)
	server := ipc.NewServer(soleToken{own, over}, slog.Default())
	server.Observe = func(call ipc.Outcome[struct{}]) {
		if call.Request != nil {
			wake.Up(a.heard)
		}
	}
	ipc.Handle(server, yarn.MasterProtocol, "registerApplicationMaster", a.register)
	ipc.Handle(server, yarn.MasterProtocol, "allocate", a.allocate)
	ipc.Handle(server, yarn.MasterProtocol, "finishApplicationMaster", a.unregister)
	return server, own
}

// newToken has the identifier that Java expects: a message whose first field is the attempt.
func newToken(own *heddlev1.Container) token.Token {
	attempt, _ := proto.Marshal(yarn.AttemptProto(own.GetApplicationId(), own.GetAttempt())) // It has only numbers.
	identifier := protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), attempt)
	return token.Token{Kind: yarn.MasterTokenKind, Identifier: identifier, Password: []byte(rand.Text())}
}

type soleToken struct {
	token.Token
	over <-chan struct{}
}

func (t soleToken) Password(identifier []byte) ([]byte, error) {
	if !bytes.Equal(identifier, t.Identifier) {
		return nil, errors.New("it is not this attempt's")
	}
	return t.Token.Password, nil
}

func (t soleToken) Caller(context.Context, []byte) (struct{}, error) {
	if isClosed(t.over) {
		return struct{}{}, errAttemptOver
	}
	return struct{}{}, nil
}

// errAttemptOver makes Java quit, and leave its staging folder to any successor.
var errAttemptOver = ipc.Errorf(yarn.AttemptNotFound, "this attempt has been replaced, or its application is over")

func (a *attempt) register(_ context.Context, _ struct{},
	request *yarnpb.RegisterApplicationMasterRequest) (response *yarnpb.RegisterApplicationMasterResponse, err error) {
	a.change(func() {
		response, err = a.allocator.Register(request, time.Now())
		if err == nil {
			response.ClientToAmTokenMasterKey = a.clientKey
			a.status.register(request)
			a.status.url = a.page.show(request.GetTrackingUrl())
		}
	})
	return response, err
}

func (a *attempt) allocate(ctx context.Context, _ struct{},
	request *yarnpb.AllocateRequest) (response *yarnpb.AllocateResponse, err error) {
	a.allocating.Lock()
	defer a.allocating.Unlock()
	a.change(func() {
		response, err = a.allocator.Update(request)
		a.status.update(request, err)
		if err == nil && request.TrackingUrl != nil {
			a.status.url = a.page.show(request.GetTrackingUrl())
		}
	})
	if response != nil || err != nil {
		return response, err
	}
	a.awaitGrants(ctx)
	a.change(func() { response = a.allocator.Reply(time.Now()) })
	return response, nil
}

// unregister is repeated by Java until it is told that it is unregistered.
func (a *attempt) unregister(ctx context.Context, _ struct{},
	request *yarnpb.FinishApplicationMasterRequest) (_ *yarnpb.FinishApplicationMasterResponse, err error) {
	a.change(func() {
		err = a.allocator.Unregister()
		if err == nil && a.final == nil {
			a.final = request
			close(a.unregistered)
		}
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, a.timeouts.decide)
	defer cancel()
	select {
	case <-a.decided:
	case <-ctx.Done():
	}
	return &yarnpb.FinishApplicationMasterResponse{IsUnregistered: new(isClosed(a.decided))}, nil
}

// awaitGrants holds a reply for grants that are a few milliseconds away. Without
// them it would be empty, and Java would sleep for a second or more before its next call.
func (a *attempt) awaitGrants(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, a.timeouts.hold)
	defer cancel()
	for ctx.Err() == nil {
		a.mu.Lock()
		expected := a.allocator.ExpectsGrants()
		a.mu.Unlock()
		if !expected {
			return
		}
		select {
		case <-a.events:
		case <-ctx.Done():
		}
	}
}
