package server

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/resourcemanager/internal/leader"
)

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
