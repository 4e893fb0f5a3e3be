// Package failover finds the leading ResourceManager and follows it when it changes.
package failover

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/cluster/identity"
)

const (
	// headStart is how long the last known leader has a call to itself.
	headStart = 200 * time.Millisecond
	// tryTimeout bounds one try, in case its connection drops packets.
	tryTimeout = 10 * time.Second
	firstPause = 5 * time.Millisecond
	maxPause   = 150 * time.Millisecond
)

// ErrNoLeader means that no ResourceManager answered as leader in time. The call
// may still have taken effect.
var ErrNoLeader = errors.New("no ResourceManager is leading")

// Leader reaches whichever ResourceManager leads. It is safe for concurrent use.
type Leader struct {
	members members
	last    atomic.Int32
	// told is the pace that a link last heard of.
	told atomic.Uint32
}

// Dial prepares a connection to each ResourceManager. Others are added as their
// answers tell of them.
func Dial(addresses []string, own *identity.Credentials) (*Leader, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no ResourceManager addresses are given")
	}
	leader := &Leader{members: members{own: own, given: addresses, grown: make(chan struct{})}}
	if err := leader.members.add(addresses); err != nil {
		return nil, errors.Join(err, leader.Close())
	}
	return leader, nil
}

func (l *Leader) pace() Pace { return Pace(l.told.Load()) }

// setPace also has the peers of a large cluster connect to the other ResourceManagers, a few at a
// time, so that the next leader is not met by every handshake at once.
func (l *Leader) setPace(pace Pace) {
	l.told.Store(uint32(pace))
	if pace > 1 {
		all, _ := l.members.from(0)
		for _, m := range all {
			time.AfterFunc(pace.beforePreconnect(), m.conn.Connect)
		}
	}
}

// Try is one try at a call. It must be safe to repeat, also on several
// ResourceManagers at once.
type Try[T any] func(context.Context, grpc.ClientConnInterface) (T, error)

// Call tries until the leader answers, with a result or a refusal, or ctx ends.
func Call[T any](ctx context.Context, l *Leader, try Try[T]) (T, error) {
	result, closeCall, err := Open(ctx, l, 0, try)
	closeCall()
	return result, err
}

// Open is [Call] for a try that opens a stream: the winning try's context stays
// alive until closeStream is called or ctx ends. If timeout is not zero, the
// search ends after that long.
//
// The last known leader goes first. Once it fails or stays silent, all are asked
// side by side, so a frozen one delays nobody.
func Open[T any](ctx context.Context, l *Leader, timeout time.Duration, try Try[T]) (_ T, closeStream func(), _ error) {
	searching, stop := context.WithCancel(ctx)
	defer stop()
	if timeout > 0 {
		defer time.AfterFunc(timeout, stop).Stop()
	}
	widened, widen := context.WithTimeout(searching, headStart)
	defer widen()

	s := &search[T]{streams: ctx, try: try, pace: l.pace(), widen: widen, answers: make(chan answer[T])}
	first := int(l.last.Load())
	var asked []*asker
	var asking sync.WaitGroup
	for searching.Err() == nil {
		unasked, grown := l.members.from(len(asked))
		for _, m := range unasked {
			a := &asker{member: m, index: len(asked)}
			asked = append(asked, a)
			asking.Go(func() {
				if a.index != first {
					<-widened.Done()
				}
				if a.conn.GetState() != connectivity.Ready {
					_ = retry.Sleep(searching, s.pace.beforeHandshake())
				}
				s.ask(searching, a)
			})
		}
		select {
		case won := <-s.answers:
			l.last.Store(int32(won.from))
			return won.result, won.close, won.err
		case <-grown:
		case <-searching.Done():
		}
	}
	asking.Wait()
	var none T
	if errors.Is(ctx.Err(), context.Canceled) {
		return none, func() {}, ctx.Err()
	}
	return none, func() {}, explain(asked)
}

type search[T any] struct {
	streams context.Context
	try     Try[T]
	pace    Pace
	widen   func()
	answers chan answer[T]
}

// An asker is the part of a search that deals with one ResourceManager.
type asker struct {
	member
	index   int
	failure error // The latest.
}

type answer[T any] struct {
	from   int
	result T
	err    error
	close  func()
}

// ask tries one ResourceManager until it answers or the search is over.
func (s *search[T]) ask(searching context.Context, a *asker) {
	for pauses := retry.Doubling(firstPause, maxPause); searching.Err() == nil; {
		ctx, cancel := context.WithCancel(s.streams)
		abandon, timeout := context.AfterFunc(searching, cancel), time.AfterFunc(s.pace.Of(tryTimeout), cancel)
		result, err := s.try(ctx, a.conn)
		inTime := timeout.Stop()
		if abandon() && inTime && !Retryable(err) {
			select {
			case s.answers <- answer[T]{from: a.index, result: result, err: err, close: cancel}:
			case <-searching.Done():
				cancel()
			}
			return
		}
		cancel()
		if status.Code(err) == codes.Unavailable {
			a.failure = err
		}
		s.widen()
		pause := pauses.NextBackOff()
		_ = retry.Sleep(searching, pause/2+rand.N(pause/2)+s.pace.betweenTries())
	}
}

// A shutOutError is still [ErrNoLeader], since it rests on the word of a server
// that could not be verified, but it sends nobody looking for an outage.
type shutOutError struct{}

func (shutOutError) Error() string   { return identity.ErrRetiredKey.Error() }
func (shutOutError) Unwrap() []error { return []error{identity.ErrRetiredKey, ErrNoLeader} }

func explain(asked []*asker) error {
	lines := make([]string, len(asked))
	for i, a := range asked {
		reason := "no answer"
		if a.failure != nil {
			reason = status.Convert(a.failure).Message()
		}
		if strings.Contains(reason, identity.ErrRetiredKey.Error()) { // gRPC keeps only a handshake's text.
			return shutOutError{}
		}
		lines[i] = fmt.Sprintf("\n  %s: %s", a.address, reason)
	}
	return fmt.Errorf("%w%s", ErrNoLeader, strings.Join(lines, ""))
}

// Retryable reports whether err says nothing about the call itself, only that
// its server is out of reach or not leading.
func Retryable(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled
}
