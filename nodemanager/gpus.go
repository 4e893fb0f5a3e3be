package nodemanager

import (
	"context"
	"fmt"
	"os"

	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/nodemanager/internal/gpu"
)

// findGPUs returns the devices that the node offers: those of its configuration,
// or else of its own environment, or else all that the driver has.
func (n *node) findGPUs(ctx context.Context) (gpu.Set, error) {
	names, enforced := n.config.GPUs, n.cgroup != "" && os.Geteuid() == 0
	if visible, set := os.LookupEnv(resource.GPUVariable); set && names == nil {
		names = gpu.Visible(visible)
	}
	var found []gpu.Device
	if names == nil || enforced && len(names) > 0 {
		var err error
		// A broken driver must not keep the node from other work.
		if found, err = gpu.Find(ctx); err != nil {
			n.config.Logger.Error("cannot find the machine's GPUs; repair the driver, and restart the NodeManager", "error", err)
			names = []string{}
		}
	}
	if names == nil {
		for _, device := range found {
			names = append(names, device.UUID)
		}
	}
	if !enforced {
		return gpu.Set{Names: names}, nil
	}
	set, err := gpu.Enforced(names, found, "/dev")
	if err != nil {
		return gpu.Set{}, fmt.Errorf("gpus: %w; list the right devices, or set isolation: watch to offer them without enforcement", err)
	}
	if err := n.cgroup.CheckDeny(set.Denied(nil)); err != nil {
		return gpu.Set{}, fmt.Errorf("the kernel cannot keep containers to their own GPUs: %w; "+
			"let the NodeManager load BPF programs, or set isolation: watch", err)
	}
	return set, nil
}
