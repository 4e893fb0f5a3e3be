package server

import (
	"cmp"
	"context"
	"errors"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
)

// Members returns every ResourceManager that this one knows of. Only the leader
// can tell which are reachable and well.
func (s *Server) Members() (members []*heddlev1.ResourceManager) {
	for _, m := range s.Raft.Members() {
		build := s.Raft.BuildOf(m.Name)
		members = append(members, &heddlev1.ResourceManager{
			Name: m.Name, Address: m.Address, HttpUrl: cmp.Or(s.HTTPURLs[m.Name], build.HTTPURL),
			Reachable: s.Raft.Reachable(m.Name), Joining: m.Joining, Release: build.Release, NewestFormat: build.Format,
			Problem: status.Convert(s.Raft.ProblemOf(m.Name)).Message(), Fronts: build.Fronts,
		})
	}
	return members
}

// addresses are where callers reach the members.
func (s *Server) addresses() (addresses []string) {
	for _, m := range s.Raft.Members() {
		// One that was given no address knows only what it listens on.
		if host, _, err := net.SplitHostPort(m.Address); err == nil && host != "" && !net.ParseIP(host).IsUnspecified() {
			addresses = append(addresses, m.Address)
		}
	}
	return addresses
}

// membersHeader is how callers learn of ResourceManagers that were added.
func (s *Server) membersHeader() metadata.MD { return metadata.MD{failover.MembersKey: s.addresses()} }

func (s *Server) listMembersInCall(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	response, err := next(ctx, request)
	_ = grpc.SetHeader(ctx, s.membersHeader()) // It fails only if the caller has gone.
	return response, s.withProblem(err)
}

func (s *Server) listMembersInStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	if info.IsServerStream { // To an upload, a header would mean that it is accepted.
		_ = stream.SetHeader(s.membersHeader())
	}
	return s.withProblem(next(service, stream))
}

// Ready says why this ResourceManager cannot do its job, or nil. It must store
// what it is sent, keep up with a leader, and commit if it leads.
func (s *Server) Ready() error {
	if err := s.Raft.Problem(); err != nil {
		return err
	}
	switch s.Raft.Status().Leader {
	case "":
		return errors.New("no ResourceManager is leading")
	case s.Credentials.Name:
		ctx, cancel := context.WithTimeout(context.Background(), censusTimeout)
		defer cancel()
		if s.requireLead(ctx) != nil {
			return errors.New("still taking over as leader")
		}
	}
	return nil
}

// withProblem adds to the answer of one that does not lead what is wrong with
// it. A caller that finds no leader shows each answer.
func (s *Server) withProblem(err error) error {
	if !errors.Is(err, leader.ErrNotLeader) {
		return err
	}
	if problem := s.Raft.Problem(); problem != nil {
		return status.Error(codes.Unavailable, problem.Error())
	}
	return err
}
