// Package jobstores opens the stores for a process that may be part of a job.
package jobstores

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// renewalTimeout is short, since requests wait meanwhile and the old keys may still be good.
const renewalTimeout = 10 * time.Second

// New returns the stores of this process's environment. Keys that came with a
// job are replaced, before they expire, by those that its client has sent since.
func New() *multistore.Stores { return multistore.New(os.Getenv).WithRenewal(sentByClient) }

func sentByClient(ctx context.Context) ([]byte, error) {
	container, err := api.CurrentContainer()
	if err != nil {
		return nil, err
	}
	defer container.Close()
	ctx, cancel := context.WithTimeout(ctx, renewalTimeout)
	defer cancel()
	secret, err := container.Secret(ctx)
	if err != nil {
		return nil, fmt.Errorf("ask the ResourceManager for new keys: %w", err)
	}
	return secret, nil
}
