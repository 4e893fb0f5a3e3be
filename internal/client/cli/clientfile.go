package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/hadoop/conf"
)

// ClusterFlagUsage describes the flag --cluster.
const ClusterFlagUsage = "the cluster's client `file` (default: $HEDDLE_CLUSTER, else " +
	"heddle/client.yaml in the user's config folder or /etc)"

// ErrNoClientFile means that nothing names a cluster.
var ErrNoClientFile = errors.New("no cluster is configured: give --cluster FILE or set HEDDLE_CLUSTER")

// FindClientFile returns the client file in force, given the value of --cluster.
// A file that was named need not exist: a typo must not send a job elsewhere.
func FindClientFile(flag string) (string, error) {
	if named := cmp.Or(flag, os.Getenv("HEDDLE_CLUSTER")); named != "" {
		return named, nil
	}
	dirs := []string{"/etc"}
	if own, err := os.UserConfigDir(); err == nil {
		dirs = []string{own, "/etc"}
	}
	for _, dir := range dirs {
		path := filepath.Join(dir, "heddle", "client.yaml")
		if _, err := os.Lstat(path); err == nil {
			return path, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", fmt.Errorf("look for a client file: %w", err)
		}
	}
	return "", ErrNoClientFile
}

// Dial prepares a client of the cluster that a client file describes.
func Dial(clientFile string) (*api.Client, error) {
	config, err := api.LoadClientConfig(clientFile)
	if err != nil {
		return nil, err
	}
	config.ActFor = conf.ActFor(os.Getenv)
	return api.Dial(config)
}

// FindAndDial is [Dial] for the client file that [FindClientFile] gives.
func FindAndDial(flag string) (_ *api.Client, clientFile string, err error) {
	if clientFile, err = FindClientFile(flag); err != nil {
		return nil, "", err
	}
	client, err := Dial(clientFile)
	return client, clientFile, err
}
