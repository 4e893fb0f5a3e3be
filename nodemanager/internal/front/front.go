// Package front is what a NodeManager and a server of another system's protocol know of each other.
package front

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/heddle/heddle/nodemanager/internal/containers"
	"github.com/heddle/heddle/nodemanager/internal/served"
)

// A Front has its ports, and serves nothing yet.
type Front struct {
	Name string
	// Port is the one that the node tells the cluster of.
	Port string
	// Environment is added for containers whose launch names the front.
	Environment map[string]string
	// Serve returns nil when ctx has ended.
	Serve func(ctx context.Context, node Node) error
	// Close gives up the ports.
	Close func()
}

// Node is what a front draws on.
type Node struct {
	Containers *containers.Manager
	Files      *served.Source
	Metrics    prometheus.Registerer
	Log        *slog.Logger
}
