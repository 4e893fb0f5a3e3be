package server

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/logformat"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/clusterstore"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// logTimeout is how long a node may take over each piece of a log.
const logTimeout = 3 * time.Second

// A logReading is one call to ReadLogs.
type logReading struct {
	*Server
	request *heddlev1.ReadLogsRequest
	client  grpc.ServerStreamingServer[heddlev1.LogChunk]
	// from is where the client was before the call, and reached where it is now.
	from, reached logformat.Positions
	// whole has the logs that came from their node to their present end.
	whole map[logformat.ID]bool
}

// ReadLogs asks the nodes before the store. Logs move from the one to the other,
// so none can slip between.
func (s clientService) ReadLogs(request *heddlev1.ReadLogsRequest, client grpc.ServerStreamingServer[heddlev1.LogChunk]) error {
	ctx := client.Context()
	if err := s.requireOwner(ctx, request.GetApplicationId()); err != nil {
		if status.Code(err) == codes.PermissionDenied {
			s.audit(ctx, "ReadLogs", request.GetApplicationId(), err)
		}
		return err
	}
	sources, err := s.logSources(ctx, request.GetApplicationId(), request.GetContainerId())
	if err != nil {
		return err
	}
	reading := logReading{
		Server: s.Server, request: request, client: client, from: logformat.PositionsOf(request),
		reached: logformat.PositionsOf(request), whole: map[logformat.ID]bool{},
	}
	for _, node := range sources.Nodes {
		if node.Silent || reading.fromNode(ctx, node.NodeRef) != nil {
			if err := client.Send(&heddlev1.LogChunk{Node: node.GetName(), Unreached: true}); err != nil {
				return err
			}
		}
	}
	logs, err := s.Store.Logs(ctx, request.GetApplicationId())
	for _, log := range logs {
		if wanted := request.GetContainerId(); err == nil && (wanted == 0 || wanted == log.Container) {
			err = reading.fromStore(ctx, log)
		}
	}
	if err != nil {
		return storeError(ctx, err)
	}
	return reading.nameLost(sources.Lost, logs)
}

// logSources refuses an application whose logs have been removed, or none would pass for all that it wrote.
func (s *Server) logSources(ctx context.Context, id string, container uint64) (leader.LogSources, error) {
	sources, err := replica.Read(ctx, s.Replica, func(l *leader.Leader) (leader.LogSources, error) {
		return l.LogSources(id, container)
	})
	forgotten := isNotFound(err)
	if !sources.Archived && !forgotten {
		return sources, err
	}
	record, err := s.archived(ctx, id)
	switch {
	case err == nil:
		sources.Lost = slices.DeleteFunc(record.GetLostContainers(), func(lost *statepb.LostContainer) bool {
			return container != 0 && container != lost.GetId()
		})
		return sources, nil
	case forgotten:
		return sources, err
	case isNotFound(err):
		return sources, status.Errorf(codes.NotFound, "the logs of %s are gone, since the cluster's history no longer has it", id)
	default:
		return sources, nil // The nodes may have what a failing store has not.
	}
}

// nameLost tells of each node that was lost with a container of which the store has nothing.
func (r logReading) nameLost(lost []*statepb.LostContainer, stored []clusterstore.Log) error {
	named := map[string]bool{}
	for _, c := range lost {
		if named[c.GetNode()] || slices.ContainsFunc(stored, func(log clusterstore.Log) bool { return log.Container == c.GetId() }) {
			continue
		}
		named[c.GetNode()] = true
		if err := r.client.Send(&heddlev1.LogChunk{Node: c.GetNode(), Unreached: true, Lost: true}); err != nil {
			return err
		}
	}
	return nil
}

func (r logReading) fromNode(ctx context.Context, node *heddlev1.NodeRef) error {
	conn, err := rpc.DialNamed(node.GetAddress(), r.Credentials, identity.Identity{Role: identity.Node, Name: node.GetName()})
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(logTimeout, cancel)
	defer watchdog.Stop()
	source, err := heddlev1.NewNodeServiceClient(conn).ReadLogs(ctx, r.request)
	if err != nil {
		return err
	}
	var current logformat.ID
	for {
		chunk, err := source.Recv()
		watchdog.Stop()
		if errors.Is(err, io.EOF) {
			r.whole[current] = true
			return nil
		}
		if err != nil {
			return err
		}
		if key := logformat.IDOf(chunk); key != current {
			r.whole[current], current = true, key
		}
		r.reached.Pass(chunk)
		if err := r.client.Send(chunk); err != nil {
			return err
		}
		watchdog.Reset(logTimeout)
	}
}

func (r logReading) fromStore(ctx context.Context, log clusterstore.Log) error {
	id := log.ID
	if r.whole[id] || r.from[id].GetEnded() || id.File != "" && !r.request.GetFiles() {
		return nil
	}
	err := r.Store.ReadLog(ctx, log, r.request.GetTailBytes(), func(tail logformat.Tail) error {
		return tail.Send(r.reached[id].GetOffset(), func(chunk *heddlev1.LogChunk) error {
			r.reached.Pass(chunk)
			return r.client.Send(chunk)
		})
	})
	if err != nil || r.from[id] == nil {
		return err
	}
	return r.client.Send(&heddlev1.LogChunk{
		ContainerId: id.Container, Node: log.Node, Stream: id.Stream, File: id.File, Offset: r.reached[id].GetOffset(), Ended: true,
	})
}
