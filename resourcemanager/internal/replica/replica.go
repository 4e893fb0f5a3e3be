// Package replica is the one goroutine that owns a ResourceManager's replicated
// state and, while it leads, its leader. Everything else reaches them through it.
package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/consensus"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// backlog is how many tasks may wait, and how many are done between flushes.
const backlog = 1024

var errStopped = errors.New("the ResourceManager is stopping")

// A Replica is safe for concurrent use. It is the [consensus.Machine].
type Replica struct {
	// Flushed, if set before Run, is told how long each of the leader's passes took.
	Flushed func(time.Duration)
	// Revoked, if set before Run, is given the revocations whenever they may have changed.
	Revoked func(*heddlev1.Revocations)

	config  leader.Config
	tasks   chan func()
	stopped chan struct{}

	// These belong to the goroutine of Run.
	state     *state.State
	leader    *leader.Leader
	proposals chan []byte
	// inFlight has the commands in proposals or beyond, oldest first.
	inFlight []proposal
	endLead  context.CancelCauseFunc
	failure  error
	// onLead is closed when a leader next takes over.
	onLead chan struct{}
}

type proposal struct {
	command *statepb.Command
	data    []byte
}

// New returns an empty replica. Nothing is answered until it is run.
func New(config leader.Config) *Replica {
	return &Replica{
		config: config, state: state.New(), tasks: make(chan func(), backlog), stopped: make(chan struct{}), onLead: make(chan struct{}),
	}
}

// Run works until ctx ends, or until it meets an entry that it cannot read.
func (r *Replica) Run(ctx context.Context) error {
	defer close(r.stopped)
	defer r.resign()
	ticker := time.NewTicker(leader.Tick)
	defer ticker.Stop()
	for r.failure == nil {
		task := func() {}
		select {
		case task = <-r.tasks:
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
		began := time.Now()
		if r.leader != nil {
			r.leader.Advance(began)
		}
		task()
		for range len(r.tasks) {
			(<-r.tasks)()
		}
		r.flush()
		if r.leader != nil {
			time.Sleep(r.leader.ShortestPass() - time.Since(began))
		}
	}
	return r.failure
}

func (r *Replica) flush() {
	if r.leader == nil {
		return
	}
	if began := time.Now(); r.Flushed != nil {
		defer func() { r.Flushed(time.Since(began)) }()
	}
	for _, command := range r.leader.Flush() {
		data, err := proto.Marshal(command)
		if err != nil {
			r.config.Log.Error("could not encode a command", "error", err)
			r.resign()
			return
		}
		r.inFlight = append(r.inFlight, proposal{command, data})
		r.proposals <- data // It has room for all that can be in flight.
	}
}

func (r *Replica) resign() {
	if r.leader != nil {
		r.leader.Resign()
		r.leader, r.inFlight = nil, nil
		r.endLead(errors.New("it resigned"))
	}
}

// do runs task on the replica's goroutine, and waits for it.
func (r *Replica) do(task func()) error {
	done := make(chan struct{})
	r.post(func() {
		task()
		close(done)
	})
	select {
	case <-done:
		return nil
	case <-r.stopped:
		return errStopped
	}
}

func (r *Replica) post(task func()) {
	select {
	case r.tasks <- task:
	case <-r.stopped:
	}
}

// Apply implements [consensus.Machine]. Skipping an entry would set this replica
// apart from the others, so one that cannot be read stops it.
func (r *Replica) Apply(entries []consensus.Entry) {
	_ = r.do(func() { // A stopped replica takes no snapshot, so the entries stay in the log.
		for _, entry := range entries {
			if r.failure == nil {
				r.failure = r.apply(entry)
			}
		}
		r.tellRevocations()
	})
}

func (r *Replica) tellRevocations() {
	if r.Revoked != nil {
		r.Revoked(r.state.Revocations())
	}
}

func (r *Replica) apply(entry consensus.Entry) error {
	command, err := r.decode(entry.Data)
	switch {
	case err != nil:
		return fmt.Errorf("apply the Raft log: %w", err)
	case r.leader == nil:
		r.state.Apply(entry.Term, command, nil)
	default:
		r.leader.Apply(entry.Term, command)
		if r.leader.Resigned() {
			r.resign()
		}
	}
	return nil
}

// decode spares the leader from parsing its own grants and exits, of which a busy cluster's log is made. Other
// operations hold callers' messages, which might differ from their parsed form or be changed later.
func (r *Replica) decode(data []byte) (*statepb.Command, error) {
	if len(r.inFlight) > 0 && bytes.Equal(r.inFlight[0].data, data) {
		command := r.inFlight[0].command
		r.inFlight = slices.Delete(r.inFlight, 0, 1)
		isOther := func(op *statepb.Operation) bool { return op.GetGrants() == nil && op.GetExit() == nil }
		if !slices.ContainsFunc(command.GetOperations(), isOther) {
			return command, nil
		}
	}
	return state.DecodeCommand(data)
}

// Snapshot implements [consensus.Machine].
func (r *Replica) Snapshot() (data []byte, err error) {
	if stopped := r.do(func() {
		if err = r.failure; err == nil {
			data, err = r.state.Snapshot()
		}
	}); stopped != nil {
		return nil, stopped
	}
	return data, err
}

// Restore implements [consensus.Machine].
func (r *Replica) Restore(data []byte) error {
	restored, err := state.Restore(data)
	if errors.Is(err, state.ErrNewerFormat) {
		_ = r.do(func() { r.failure = err }) // Raft would fall back on an older snapshot.
	}
	if err != nil {
		return err
	}
	return r.do(func() {
		r.resign()
		r.state = restored
		r.tellRevocations()
	})
}

// RunLeader leads whenever node wins an election, until ctx ends.
func (r *Replica) RunLeader(ctx context.Context, node *consensus.Node) {
	for {
		term, ok := node.AwaitLead(ctx)
		if !ok {
			return
		}
		leading, end := context.WithCancelCause(ctx)
		proposals := make(chan []byte, leader.MaxInFlight)
		r.post(func() {
			config := r.config
			config.Alone, config.FirstFormat = term.Alone(), node.KnownFormat()
			r.leader, r.proposals, r.endLead = leader.New(r.state, term.Number, config, time.Now()), proposals, end
			close(r.onLead)
			r.onLead = make(chan struct{})
		})
		r.config.Log.Info("leading", "term", term.Number)
		cause := node.Lead(leading, term, proposals)
		end(nil)
		_ = r.do(r.resign) // A stopped replica has resigned.
		r.config.Log.Info("no longer leading", "term", term.Number, "cause", cause)
	}
}

// AwaitLead returns when this replica leads, or ctx ends.
func (r *Replica) AwaitLead(ctx context.Context) {
	var onLead chan struct{}
	if err := r.do(func() {
		if r.leader == nil {
			onLead = r.onLead
		}
	}); err != nil || onLead == nil {
		return
	}
	select {
	case <-onLead:
	case <-r.stopped:
	case <-ctx.Done():
	}
}

// Tell runs change on the replica's goroutine, if l still leads. It does not wait.
func (r *Replica) Tell(l *leader.Leader, change func()) {
	r.post(func() {
		if r.leader == l {
			change()
		}
	})
}

// Call runs start on the replica's goroutine, and waits for it or the leader to
// call reply. It answers [leader.ErrNotLeader] by itself.
func Call[T any](ctx context.Context, r *Replica, start func(l *leader.Leader, reply func(T, error))) (T, error) {
	type result struct {
		value T
		err   error
	}
	var none T
	results := make(chan result, 1)
	r.post(func() {
		if r.leader == nil {
			results <- result{err: leader.ErrNotLeader}
			return
		}
		start(r.leader, func(value T, err error) { results <- result{value, err} })
	})
	select {
	case got := <-results:
		return got.value, got.err
	case <-r.stopped:
		return none, leader.ErrNotLeader
	case <-ctx.Done():
		return none, status.FromContextError(ctx.Err()).Err()
	}
}

// Peek is [Call] for what the leader has at once, and may be out of date.
func Peek[T any](ctx context.Context, r *Replica, peek func(*leader.Leader) T) (T, error) {
	return Call(ctx, r, func(l *leader.Leader, reply func(T, error)) { reply(peek(l), nil) })
}

// Read is [Call] for a linearizable read.
func Read[T any](ctx context.Context, r *Replica, read func(*leader.Leader) (T, error)) (T, error) {
	return Call(ctx, r, func(l *leader.Leader, reply func(T, error)) {
		l.Confirm(func(err error) {
			var value T
			if err == nil {
				value, err = read(l)
			}
			reply(value, err)
		})
	})
}

// Ask is [Read] of one of the leader's methods.
func Ask[Request, T any](ctx context.Context, r *Replica, method func(*leader.Leader, Request) (T, error), request Request) (T, error) {
	return Read(ctx, r, func(l *leader.Leader) (T, error) { return method(l, request) })
}

// Change is [Call] of one of the leader's methods, which replies once the change is committed.
func Change[Request, T any](
	ctx context.Context, r *Replica, method func(*leader.Leader, Request, func(T, error)), request Request,
) (T, error) {
	return Call(ctx, r, func(l *leader.Leader, reply func(T, error)) { method(l, request, reply) })
}
