package nodemanager

import (
	"fmt"

	"github.com/heddle/heddle/nodemanager/internal/cgroup"
)

// The values of Config.Isolation. A node reports one of the last two.
const (
	isolationAuto   = "auto"
	isolationCgroup = "cgroup"
	isolationWatch  = "watch"
)

// isolate returns the cgroup for the node's containers, or none if their memory
// is to be watched.
func (n *node) isolate() (cgroup.Group, error) {
	config := n.config
	if config.Isolation == isolationWatch {
		return "", nil
	}
	group := cgroup.Group(config.Cgroup.Path)
	var err error
	if group == "" {
		group, err = cgroup.Find()
	}
	if err == nil {
		group, err = cgroup.Claim(group, n.credentials.Name)
	}
	switch {
	case err == nil:
		return group, nil
	case config.Isolation == isolationCgroup:
		return "", fmt.Errorf("the configuration asks for cgroup isolation, but %w", err)
	default:
		config.Logger.Info("no cgroup is delegated: memory is watched, and CPU and processes are not limited", "reason", err)
		return "", nil
	}
}
