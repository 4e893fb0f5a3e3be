package api

import (
	"container/list"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/wake"
)

// RunMaster is the whole life of an ApplicationMaster. It connects, calls work,
// and ends the application: in success if work returns nil, and otherwise with
// the error as its diagnostics.
//
// A change of leader goes unnoticed. If this process or its node dies, its
// containers are stopped and work is called in a new one, which finds what this
// one stored with [Container.PutRecord]. The context of work ends once it has
// been replaced.
func RunMaster(ctx context.Context, work func(context.Context, *Pool) error) error {
	container, err := CurrentContainer()
	if err != nil {
		return err
	}
	defer container.Close()
	master, err := ConnectMaster(ctx, container)
	if err != nil {
		return err
	}
	defer master.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	pool := &Pool{master: master, changed: make(chan struct{}, 1), requests: map[uint32]*request{}, leases: map[uint64]*Lease{}}
	go func() { cancel(pool.serve()) }()

	err = work(ctx, pool)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	pool.mu.Lock()
	outcome := &heddlev1.FinishRequest{Succeeded: err == nil, Summary: pool.summary}
	pool.mu.Unlock()
	if err != nil {
		outcome.Diagnostics = strings.ToValidUTF8(err.Error(), "\uFFFD")
	}
	// The end of the connection may come before the answer.
	if err := master.Finish(ctx, outcome); err != nil && !errors.Is(context.Cause(ctx), ErrReplaced) {
		return err
	}
	return nil
}

// A Pool gives containers to the goroutines of an ApplicationMaster. It is safe
// for concurrent use.
type Pool struct {
	master  *Master
	changed chan struct{}

	mu          sync.Mutex
	requests    map[uint32]*request // By request id.
	lastRequest uint32
	leases      map[uint64]*Lease
	summary     *heddlev1.Summary
}

// A request is for the callers who wait for a container of one size, or
// the one who waits for a gang.
type request struct {
	size    *heddlev1.Resources
	gang    bool
	missing int
	waiters list.List
}

type waiter struct {
	wanted int
	leases []*Lease
	served chan struct{}
}

// Container is the ApplicationMaster's own container.
func (p *Pool) Container() *Container { return p.master.container }

// Spec is the application as it was submitted.
func (p *Pool) Spec() *heddlev1.ApplicationSpec { return p.master.Welcome().GetSpec() }

// Report replaces the summary that the application's watchers see.
func (p *Pool) Report(summary *heddlev1.Summary) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.summary = summary
	p.master.Report(summary)
}

// Acquire waits for a container. Callers who ask for one size are served in order.
func (p *Pool) Acquire(ctx context.Context, size *heddlev1.Resources) (*Lease, error) {
	leases, err := p.acquire(ctx, size, 1, false)
	if err != nil {
		return nil, err
	}
	return leases[0], nil
}

// AcquireGang waits for count containers, and holds none until there is room for all.
func (p *Pool) AcquireGang(ctx context.Context, size *heddlev1.Resources, count int) ([]*Lease, error) {
	if count <= 0 {
		return nil, nil
	}
	return p.acquire(ctx, size, count, true)
}

func (p *Pool) acquire(ctx context.Context, size *heddlev1.Resources, count int, gang bool) ([]*Lease, error) {
	w := &waiter{wanted: count, served: make(chan struct{})}
	p.mu.Lock()
	r := p.requestFor(size, gang)
	place := r.waiters.PushBack(w)
	r.missing += count
	p.mu.Unlock()
	wake.Up(p.changed)

	select {
	case <-w.served:
		if ctx.Err() == nil {
			return w.leases, nil
		}
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	r.waiters.Remove(place)
	r.missing -= count - len(w.leases)
	for _, lease := range w.leases {
		lease.Release()
	}
	wake.Up(p.changed)
	return nil, context.Cause(ctx)
}

func (p *Pool) requestFor(size *heddlev1.Resources, gang bool) *request {
	for _, r := range p.requests {
		if !gang && !r.gang && proto.Equal(r.size, size) {
			return r
		}
	}
	p.lastRequest++
	p.requests[p.lastRequest] = &request{size: proto.CloneOf(size), gang: gang}
	return p.requests[p.lastRequest]
}

// serve hands out events and restates the demand, until the connection ends for good.
func (p *Pool) serve() error {
	for {
		select {
		case <-p.master.Ready():
			if !p.dispatch() {
				continue
			}
		case <-p.changed:
		case <-p.master.Done():
			return p.master.Err()
		}
		p.master.Request(p.demand(), nil)
	}
}

// dispatch reports whether there was a grant.
func (p *Pool) dispatch() (granted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, event := range p.master.Take() {
		if grant := event.GetGranted(); grant != nil {
			p.lend(grant)
			granted = true
		} else if lease := p.leases[event.GetEnded().GetContainerId()]; lease != nil {
			delete(p.leases, lease.Container().GetId())
			lease.exit = event.GetEnded()
			lease.end()
		}
	}
	return granted
}

func (p *Pool) lend(grant *heddlev1.Grant) {
	id, r := grant.GetContainer().GetId(), p.requests[grant.GetContainer().GetRequestId()]
	kept := grant.GetContainer().GetAttempt() != p.Container().Context().GetContainer().GetAttempt() // A lease cannot take that over.
	if kept || r == nil || r.missing == 0 {
		p.master.Release(id)
		return
	}
	lease := &Lease{master: p.master, grant: grant}
	lease.life, lease.end = context.WithCancel(p.master.link)
	p.leases[id] = lease
	w := r.waiters.Front().Value.(*waiter)
	r.missing--
	w.leases = append(w.leases, lease)
	if len(w.leases) == w.wanted {
		r.waiters.Remove(r.waiters.Front())
		close(w.served)
	}
}

func (p *Pool) demand() (requests []*heddlev1.ContainerRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(p.requests)) {
		if r := p.requests[id]; r.missing > 0 {
			requests = append(requests, &heddlev1.ContainerRequest{Id: id, Resources: r.size, Count: uint32(r.missing), Gang: r.gang})
		} else {
			delete(p.requests, id)
		}
	}
	return requests
}
