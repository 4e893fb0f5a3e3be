package yarnmaster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/wake"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/yarn/yarnlaunch"
	"github.com/heddle/heddle/internal/yarn/yarnmaster/allocator"
)

// link is the part of an api.Master that is used.
type link interface {
	Welcome() *heddlev1.MasterWelcome
	Ready() <-chan struct{}
	Take() []*heddlev1.MasterEvent
	Done() <-chan struct{}
	Err() error
	FollowHeadroom()
	Request(requests []*heddlev1.ContainerRequest, avoidNodes []string)
	Exclude(nodes []string)
	Release(container uint64)
	Report(summary *heddlev1.Summary)
	HasStarted(ctx context.Context, container *heddlev1.Container) (bool, error)
	Decide(ctx context.Context, proposal *heddlev1.Decision) (*heddlev1.Decision, error)
	Finish(ctx context.Context, outcome *heddlev1.FinishRequest) error
}

// store is the part of an api.Container that is used.
type store interface {
	PutRecord(ctx context.Context, name string, data []byte) error
	Record(ctx context.Context, name string) ([]byte, error)
	PutReport(ctx context.Context, report *heddlev1.Report) error
}

// A script starts the Java master.
type script interface {
	Command() *exec.Cmd
	StderrTail() string
}

type timeouts struct {
	// silence is how long Java may take to register, and then between two calls.
	silence time.Duration
	// hold is how long a reply may wait for grants.
	hold time.Duration
	// decide is how long a reply may wait for the final status to be recorded.
	decide time.Duration
	// cleanUp is Java's time from unregistering to SIGTERM, and stop from that to SIGKILL.
	cleanUp, stop time.Duration
}

// The silence is YARN's. Spark registers only once the user's code has made its context.
var defaultTimeouts = timeouts{
	silence: 10 * time.Minute, hold: 200 * time.Millisecond, decide: 10 * time.Second, cleanUp: time.Minute, stop: 5 * time.Second,
}

// overdueInterval is how often nodes are asked about containers that should have been started.
const overdueInterval = time.Minute

type attempt struct {
	own      *heddlev1.Container
	link     link
	store    store
	prepare  func(ctx context.Context, scheduler string, own token.Token) (script, error)
	timeouts timeouts
	page     *pageProxy
	// dir is Java's working directory.
	dir string
	// clientKey lets Java check the tokens that the front gives to its clients.
	clientKey []byte

	// heard and events each receive a value when Java has called, and when the leader's events have been handled.
	heard, events chan struct{}
	// unregistered is closed once final has Java's first call to unregister, and decided once outcome is set. Neither changes after that.
	unregistered, decided chan struct{}
	final                 *yarnpb.FinishApplicationMasterRequest
	outcome               *heddlev1.FinishRequest

	// allocating lets in one call of allocate at a time.
	allocating sync.Mutex

	mu        sync.Mutex
	allocator *allocator.Allocator
	status    status
}

func newAttempt(own *heddlev1.Container, link link, store store) *attempt {
	return &attempt{
		own: own, link: link, store: store, timeouts: defaultTimeouts, allocator: allocator.New(own, link.Welcome()),
		heard: make(chan struct{}, 1), events: make(chan struct{}, 1), unregistered: make(chan struct{}), decided: make(chan struct{}),
	}
}

// run returns nil once the application has been finished.
func (a *attempt) run(ctx context.Context) error {
	if decision := a.link.Welcome().GetDecision(); decision != nil {
		return a.finish(ctx, a.recoverOutcome(ctx, decision))
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a.link.FollowHeadroom()
	background.Go(func() { cancel(a.followEvents(ctx)) })
	background.Go(func() { a.releaseUnstarted(ctx) })
	background.Go(func() {
		if err := a.decide(ctx); err != nil {
			cancel(err)
		}
	})

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server, own := a.newServer(ctx.Done())
	// It outlasts ctx, to tell Java that the attempt is over. With no answer Java would keep dialling.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	background.Go(func() { cancel(server.Serve(serving, listener)) })

	a.change(func() { a.status.waiting = "its ApplicationMaster's files to be fetched" })
	java, err := a.prepare(ctx, listener.Addr().String(), own)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return err
	}
	a.change(func() { a.status.waiting = "the framework's ApplicationMaster to start and register" })
	failure := a.supervise(ctx, java)
	if !isClosed(a.unregistered) {
		return failure
	}
	// Java may not have waited for a leader: Spark unregisters in a shutdown hook, which has a time limit.
	select {
	case <-a.decided:
		return a.finish(ctx, a.outcome)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// supervise runs Java to its end, and returns what that means if it has not unregistered.
func (a *attempt) supervise(ctx context.Context, java script) error {
	command := java.Command()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Java is a child of the script's shell.
	if err := command.Start(); err != nil {
		return fmt.Errorf("start the framework's ApplicationMaster: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = command.Wait() // ProcessState has the status.
	}()
	stop := func() {
		for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			_ = syscall.Kill(-command.Process.Pid, sig) // It fails only if the group has gone.
			select {
			case <-exited:
				return
			case <-time.After(a.timeouts.stop):
			}
		}
	}

	for {
		select {
		case <-a.heard:
		case <-time.After(a.timeouts.silence):
			stop()
			if !a.isRegistered() {
				return explain(java, "did not register within %v", a.timeouts.silence)
			}
			return explain(java, "was silent for %v", a.timeouts.silence)
		case <-exited:
			return explain(java, "exited with status %d without unregistering", yarnlaunch.ExitCode(command.ProcessState))
		case <-a.decided:
			select {
			case <-exited:
			case <-time.After(a.timeouts.cleanUp):
				stop()
			case <-ctx.Done():
				stop()
			}
			return nil
		case <-ctx.Done():
			stop()
			return context.Cause(ctx)
		}
	}
}

func explain(java script, format string, args ...any) error {
	text := "the framework's ApplicationMaster " + fmt.Sprintf(format, args...)
	if tail := java.StderrTail(); tail != "" {
		text = tail + "\n" + text // Last, since diagnostics keep the end of stderr.
	}
	return errors.New(text)
}

// followEvents returns when ctx or the link ends.
func (a *attempt) followEvents(ctx context.Context) error {
	for {
		select {
		case <-a.link.Ready():
			a.change(func() {
				for _, event := range a.link.Take() {
					a.allocator.Handle(event)
				}
			})
			wake.Up(a.events)
		case <-a.link.Done():
			return a.link.Err()
		case <-ctx.Done():
			return nil
		}
	}
}

func (a *attempt) releaseUnstarted(ctx context.Context) {
	for {
		a.mu.Lock()
		overdue := a.allocator.Overdue(time.Now())
		a.mu.Unlock()
		for _, container := range overdue {
			// A node that does not answer is asked again in the next round.
			if started, err := a.link.HasStarted(ctx, container); err == nil {
				a.change(func() { a.allocator.SetStarted(container.GetId(), started) })
			}
		}
		select {
		case <-time.After(overdueInterval):
		case <-ctx.Done():
			return
		}
	}
}

// change calls do with the lock held, and tells the leader what follows from it.
func (a *attempt) change(do func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	before := a.status
	do()
	orders := a.allocator.TakeOrders()
	if orders.Changed {
		a.link.Exclude(orders.Excluded)
		a.link.Request(orders.Requests, nil)
	}
	for _, id := range orders.Release {
		a.link.Release(id)
	}
	if a.status != before {
		a.link.Report(a.status.summary())
	}
}

func (a *attempt) isRegistered() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.status.registered
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
