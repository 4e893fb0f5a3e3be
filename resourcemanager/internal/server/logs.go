package server

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/identity"
	"github.com/heddle/heddle/internal/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/clusterstore"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

// logPatience is how long a node may take over each piece of a log.
const logPatience = 3 * time.Second

type logKey struct {
	container uint64
	stream    heddlev1.LogStream
}

// A logReading is one call to ReadLogs.
type logReading struct {
	*Server
	request *heddlev1.ReadLogsRequest
	client  grpc.ServerStreamingServer[heddlev1.LogChunk]
	// passed has how much of each log came from its node, and whole the logs
	// that came to their end.
	passed map[logKey]int64
	whole  map[logKey]bool
}

// ReadLogs asks the nodes before the store. Logs move from the one to the other,
// so none can slip between.
func (s clientService) ReadLogs(request *heddlev1.ReadLogsRequest, client grpc.ServerStreamingServer[heddlev1.LogChunk]) error {
	ctx := client.Context()
	if err := s.requireOwner(ctx, request.GetApplicationId()); err != nil {
		return err
	}
	nodes, err := replica.Read(ctx, s.Replica, func(l *leader.Leader, _ *state.State) ([]*heddlev1.NodeRef, error) {
		return l.LogHolders(request.GetApplicationId(), request.GetContainerId())
	})
	if err != nil {
		return err
	}
	reading := logReading{Server: s.Server, request: request, client: client, passed: map[logKey]int64{}, whole: map[logKey]bool{}}
	for _, node := range nodes {
		if err := reading.fromNode(ctx, node); err != nil && ctx.Err() == nil {
			s.Log.Warn("could not read logs from a node", "node", node.GetName(), "application", request.GetApplicationId(), "error", err)
		}
	}
	logs, err := s.Store.Logs(ctx, request.GetApplicationId())
	for _, log := range logs {
		if wanted := request.GetContainerId(); err == nil && (wanted == 0 || wanted == log.Container) {
			err = reading.fromStore(ctx, log)
		}
	}
	return storeError(ctx, err)
}

func (r logReading) fromNode(ctx context.Context, node *heddlev1.NodeRef) error {
	conn, err := rpc.Dial(node.GetAddress(), r.Credentials, identity.Node)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(logPatience, cancel)
	defer watchdog.Stop()
	source, err := heddlev1.NewNodeServiceClient(conn).ReadLogs(ctx, r.request)
	if err != nil {
		return err
	}
	var current logKey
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
		if key := (logKey{chunk.GetContainerId(), chunk.GetStream()}); key != current {
			r.whole[current], current = true, key
		}
		r.passed[current] += int64(len(chunk.GetData()))
		if err := r.client.Send(chunk); err != nil {
			return err
		}
		watchdog.Reset(logPatience)
	}
}

func (r logReading) fromStore(ctx context.Context, log clusterstore.Log) error {
	key := logKey{log.Container, log.Stream}
	if r.whole[key] {
		return nil
	}
	content, err := r.Store.OpenLog(ctx, log, r.passed[key])
	if err != nil {
		return err
	}
	defer content.Close()
	return rpc.SendChunks(content, func(data []byte) error {
		return r.client.Send(&heddlev1.LogChunk{ContainerId: log.Container, Node: log.Node, Stream: log.Stream, Data: data})
	})
}
