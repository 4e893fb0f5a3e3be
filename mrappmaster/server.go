package mrappmaster

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/mrappmaster/internal/job"
)

// connectionBuffer is smaller than gRPC's own, since there may be thousands.
const connectionBuffer = 4 << 10

// A workServer carries messages between a job and its workers.
type workServer struct {
	mrpb.UnimplementedWorkServiceServer
	address  string
	own      identity.Identity
	listener net.Listener
	server   *grpc.Server
	post     func(func(*job.Job))

	mu    sync.Mutex
	conns map[uint64]*workerConn
}

// A workerConn is the connection to the worker in one container.
type workerConn struct {
	orders *mailbox[*mrpb.WorkerOrder]
	hungUp chan struct{}
	taken  bool
}

// listen binds a port where its node does. Callers wait until open.
func listen(container *heddlev1.ContainerContext, post func(func(*job.Job))) (*workServer, error) {
	own := container.GetContainer()
	credentials, err := identity.Parse(container.GetCredentials())
	if err != nil {
		return nil, err
	}
	host, _, err := net.SplitHostPort(own.GetNode().GetAddress())
	if err != nil {
		return nil, fmt.Errorf("listen for workers: %w", err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(container.GetListenHost(), host), "0"))
	if err != nil {
		return nil, fmt.Errorf("listen for workers: %w", err)
	}
	s := &workServer{
		address:  net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)),
		own:      identity.Identity{Role: identity.Application, Name: own.GetApplicationId(), Attempt: own.GetAttempt()},
		listener: listener, post: post, conns: map[uint64]*workerConn{},
		server: rpc.NewServer(credentials, rpc.Access{mrpb.WorkService_ServiceDesc.ServiceName: identity.Application},
			grpc.ReadBufferSize(connectionBuffer), grpc.WriteBufferSize(connectionBuffer),
			grpc.StaticStreamWindowSize(rpc.Window), grpc.StaticConnWindowSize(rpc.Window)),
	}
	mrpb.RegisterWorkServiceServer(s.server, s)
	return s, nil
}

func (s *workServer) open() {
	// Should it stop, workers fail to start, which the job reports.
	go s.server.Serve(s.listener) //nolint:errcheck // See above.
}

func (s *workServer) close() {
	_ = s.listener.Close() // Stop closes it only if it was opened.
	s.server.Stop()
}

// expect lets the worker in a container call, once.
func (s *workServer) expect(container uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[container] = &workerConn{orders: newMailbox[*mrpb.WorkerOrder](), hungUp: make(chan struct{})}
}

func (s *workServer) send(container uint64, order *mrpb.WorkerOrder) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.conns[container]; l != nil {
		l.orders.put(order)
	}
}

func (s *workServer) disconnect(container uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.conns[container]; l != nil {
		close(l.hungUp)
		delete(s.conns, container)
	}
}

func (s *workServer) take(container uint64) *workerConn {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.conns[container]
	if l == nil || l.taken {
		return nil
	}
	l.taken = true
	return l
}

// Work implements [mrpb.WorkServiceServer].
func (s *workServer) Work(stream mrpb.WorkService_WorkServer) error {
	if caller := rpc.Caller(stream.Context()); caller != s.own {
		return status.Errorf(codes.PermissionDenied, "attempt %d of %s is not this ApplicationMaster's", caller.Attempt, caller)
	}
	hello, err := stream.Recv()
	if err != nil {
		return err
	}
	container := hello.GetHelloFromContainer()
	l := s.take(container)
	if l == nil {
		return nil // The job has no use for this worker any more.
	}
	deaf := make(chan struct{})
	go func() {
		defer close(deaf)
		s.receive(container, hello, stream)
	}()
	for {
		select {
		case <-l.orders.ready:
			for _, order := range l.orders.take() {
				if err := stream.Send(order); err != nil {
					return err
				}
			}
		case <-l.hungUp:
			return nil
		case <-deaf:
			return nil
		}
	}
}

func (s *workServer) receive(container uint64, hello *mrpb.WorkerReport, stream mrpb.WorkService_WorkServer) {
	deliver := func(report *mrpb.WorkerReport) { s.post(func(j *job.Job) { j.Receive(container, report) }) }
	deliver(hello)
	for {
		report, err := stream.Recv()
		if err != nil {
			s.post(func(j *job.Job) { j.Disconnected(container) })
			return
		}
		deliver(report)
	}
}
