// Package server is a node's gRPC service.
package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/filestream"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/nodemanager/internal/containers"
	"github.com/heddle/heddle/nodemanager/internal/served"
)

// Config is what the service draws on.
type Config struct {
	Credentials *identity.Credentials
	Containers  *containers.Manager
	Files       *served.Source
	Store       storage.Store
	// Records and Logs are directories of the store.
	Records, Logs storage.Path
	Inspector     heddlev1.InspectionServiceServer
}

type service struct {
	heddlev1.UnimplementedNodeServiceServer
	Config
	ports portReservations
}

// New returns a server with the service on it. Before it is stopped, ctx must end.
func New(ctx context.Context, config Config) *grpc.Server {
	s := &service{Config: config}
	server := rpc.NewServer(config.Credentials, rpc.Access{
		heddlev1.NodeService_ServiceDesc.ServiceName:       identity.Application,
		heddlev1.NodeService_ReadLogs_FullMethodName:       identity.ResourceManager,
		heddlev1.InspectionService_ServiceDesc.ServiceName: identity.ResourceManager,
	}, grpc.WaitForHandlers(true), filestream.Handle(ctx, s.readRanges))
	heddlev1.RegisterNodeServiceServer(server, s)
	heddlev1.RegisterInspectionServiceServer(server, config.Inspector)
	return server
}

func (s *service) StartContainer(ctx context.Context, request *heddlev1.StartContainerRequest) (*heddlev1.StartContainerResponse, error) {
	if id, ok := identity.TokenContainer(request.GetToken()); ok {
		s.ports.release(rpc.Caller(ctx).Name, id)
	}
	return &heddlev1.StartContainerResponse{}, s.Containers.Start(ctx, rpc.Caller(ctx), request)
}

func (s *service) GetExit(ctx context.Context, request *heddlev1.GetExitRequest) (*heddlev1.Exit, error) {
	if exit := s.Containers.Exit(rpc.Caller(ctx).Name, request.GetContainerId()); exit != nil {
		return exit, nil
	}
	return nil, status.Errorf(codes.NotFound, "node %s has no exit of container %d", s.Credentials.Name, request.GetContainerId())
}

func (s *service) ReadLogs(request *heddlev1.ReadLogsRequest, stream grpc.ServerStreamingServer[heddlev1.LogChunk]) error {
	return s.Containers.ReadLogs(request, stream.Send)
}
