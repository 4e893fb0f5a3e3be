package server

import (
	"context"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/tally"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

const (
	maxContainerPorts   = 64
	maxApplicationPorts = 2048
	portHold            = time.Minute
)

// portReservations keeps ports bound until their containers start, so that the kernel
// gives none of them out twice. The zero value is empty.
type portReservations struct {
	mu   sync.Mutex
	held map[portOwner]*reservation
	// counts has how many ports each application holds.
	counts map[string]int
}

type portOwner struct {
	application string
	container   uint64
}

type reservation struct {
	sockets []int
	ports   []uint32
	expiry  *time.Timer
}

func (s *service) ReservePorts(ctx context.Context, request *heddlev1.ReservePortsRequest) (*heddlev1.ReservePortsResponse, error) {
	if count := request.GetCount(); count == 0 || count > maxContainerPorts {
		return nil, status.Errorf(codes.InvalidArgument, "a container may have from 1 to %d ports, not %d", maxContainerPorts, count)
	}
	// Otherwise the credentials of ended applications could hold all of a node's ports.
	application := rpc.Caller(ctx).Name
	if err := s.Containers.RequireUnstarted(ctx, application, request.GetContainerId()); err != nil {
		return nil, err
	}
	ports, err := s.ports.reserve(application, request.GetContainerId(), int(request.GetCount()))
	return &heddlev1.ReservePortsResponse{Ports: ports}, err
}

func (s *service) HasStarted(ctx context.Context, request *heddlev1.HasStartedRequest) (*heddlev1.HasStartedResponse, error) {
	err := s.Containers.RequireUnstarted(ctx, rpc.Caller(ctx).Name, request.GetContainerId())
	if status.Code(err) == codes.FailedPrecondition {
		return &heddlev1.HasStartedResponse{Started: true}, nil
	}
	return new(heddlev1.HasStartedResponse), err
}

// reserve replaces any ports that the container has.
func (b *portReservations) reserve(application string, container uint64, count int) ([]uint32, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.held == nil {
		b.held, b.counts = map[portOwner]*reservation{}, map[string]int{}
	}
	owner := portOwner{application, container}
	b.drop(owner)
	if b.counts[application]+count > maxApplicationPorts {
		return nil, status.Errorf(codes.ResourceExhausted, "an application may reserve at most %d ports on a node at once", maxApplicationPorts)
	}
	r := &reservation{expiry: time.AfterFunc(portHold, func() { b.release(application, container) })}
	b.held[owner] = r
	for range count {
		socket, port, err := bindFreePort()
		if err != nil {
			b.drop(owner)
			return nil, status.Errorf(codes.ResourceExhausted, "find a free port: %v", err)
		}
		r.sockets, r.ports = append(r.sockets, socket), append(r.ports, port)
		b.counts[application]++
	}
	return r.ports, nil
}

func (b *portReservations) release(application string, container uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drop(portOwner{application, container})
}

func (b *portReservations) drop(owner portOwner) {
	r := b.held[owner]
	if r == nil {
		return
	}
	r.expiry.Stop()
	for _, socket := range r.sockets {
		_ = syscall.Close(socket) // It has carried no data.
	}
	delete(b.held, owner)
	tally.Add(b.counts, owner.application, -len(r.sockets))
}

// bindFreePort does not listen, so that a peer that calls early is refused, as
// it would be by a program that has yet to start, and not cut off.
func bindFreePort() (socket int, port uint32, err error) {
	syscall.ForkLock.RLock()
	if socket, err = syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0); err == nil {
		syscall.CloseOnExec(socket)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return 0, 0, err
	}
	var address syscall.Sockaddr
	if err = syscall.Bind(socket, new(syscall.SockaddrInet4)); err == nil {
		address, err = syscall.Getsockname(socket)
	}
	if err != nil {
		_ = syscall.Close(socket)
		return 0, 0, err
	}
	return socket, uint32(address.(*syscall.SockaddrInet4).Port), nil
}
