package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/admin"
)

// changeCluster makes a change, and shows the cluster as it then is.
func changeCluster(ctx context.Context, cluster remote, change func(context.Context) (*heddlev1.Cluster, error)) error {
	changed, err := ask(ctx, cluster, change)
	if err != nil {
		return err
	}
	return printCluster(cluster.stdout, changed)
}

func addMember(ctx context.Context, cluster remote, args []string) error {
	at, err := admin.ParseEndpoint(args[1], admin.ResourceManagerPort)
	if err != nil {
		return err
	}
	return changeCluster(ctx, cluster, func(ctx context.Context) (*heddlev1.Cluster, error) {
		return cluster.AddResourceManager(ctx, args[0], at.String())
	})
}

func removeMember(ctx context.Context, cluster remote, args []string) error {
	// The leader cannot tell a mistyped name from a repeated call.
	before, err := ask(ctx, cluster, cluster.Cluster)
	if err != nil {
		return err
	}
	if names := viewsOf(before.GetResourceManagers(), (*heddlev1.ResourceManager).GetName); !slices.Contains(names, args[0]) {
		return fmt.Errorf("no ResourceManager is named %q: the cluster has %s", args[0], strings.Join(names, ", "))
	}
	return changeCluster(ctx, cluster, func(ctx context.Context) (*heddlev1.Cluster, error) {
		return cluster.RemoveResourceManager(ctx, args[0])
	})
}

func upgradeCluster(ctx context.Context, cluster remote, _ []string) error {
	return changeCluster(ctx, cluster, cluster.UpgradeCluster)
}

func saveSnapshot(ctx context.Context, cluster remote, args []string) error {
	if old, err := os.Lstat(args[0]); err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, and the snapshot would take its place", args[0])
	}
	file, err := renameio.NewPendingFile(args[0], renameio.WithStaticPermissions(0o600))
	if err != nil {
		return fmt.Errorf("write %s: %w", args[0], err)
	}
	defer file.Cleanup() //nolint:errcheck // It has nothing to do after a success.
	// Only the search for a leader has a time limit.
	if _, err := ask(ctx, cluster, cluster.Cluster); err != nil {
		return err
	}
	if err := cluster.SaveSnapshot(ctx, file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
