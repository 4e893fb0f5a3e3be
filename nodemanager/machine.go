package nodemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/nodemanager/internal/cgroup"
	"github.com/heddle/heddle/nodemanager/internal/gpu"
)

const (
	// defaultRack is Hadoop's, so that HDFS and Heddle agree where neither is told.
	defaultRack     = "/default-rack"
	topologyTimeout = 30 * time.Second
)

// describe returns the parts of a hello that hold for as long as the process runs.
func (n *node) describe(ctx context.Context) (*heddlev1.NodeHello, error) {
	config := n.config
	boundHost, boundPort := splitAdvertise(n.listener.Addr().String())
	host, port := splitAdvertise(config.Advertise)
	if host == "" && config.Listener == nil {
		boundHost, _ = splitAdvertise(config.Listen)
	}
	var err error
	host = cmp.Or(host, boundHost)
	if isWildcard(host) {
		if host, err = os.Hostname(); err != nil {
			return nil, fmt.Errorf("advertise is not set, and the machine's name is unknown: %w", err)
		}
	}
	capacity, err := config.capacity(machineMemory, units.CPUs(runtime.NumCPU())*units.CPU, cgroup.ReadCeiling(os.DirFS("/"), n.cgroup))
	if err != nil {
		return nil, err
	}
	capacity.Gpus = int64(len(n.gpus.Names))
	if config.TopologyScript != "" {
		if config.Rack, err = askRack(ctx, config.TopologyScript, host); err != nil {
			return nil, fmt.Errorf("topologyScript %s: %w", config.TopologyScript, err)
		}
	}
	hello := &heddlev1.NodeHello{
		ProtocolVersion: heddlev1.ProtocolVersion,
		Address:         net.JoinHostPort(host, cmp.Or(port, boundPort)),
		Rack:            "/" + strings.TrimPrefix(cmp.Or(config.Rack, defaultRack), "/"),
		Capacity:        capacity,
		Isolation:       isolationWatch,
		Platform:        runtime.GOOS + "/" + runtime.GOARCH,
	}
	if n.cgroup != "" {
		hello.Isolation = isolationCgroup
	}
	if n.front != nil {
		hello.Fronts = map[string]string{n.front.Name: net.JoinHostPort(host, n.front.Port)}
	}
	if n.httpListener != nil {
		_, httpPort := splitAdvertise(n.httpListener.Addr().String())
		hello.HttpUrl = config.HTTP.URL(host, httpPort)
	}
	return hello, nil
}

// capacity is what containers may be granted on a machine of this size, of
// which they can use no more than their cgroup's ceiling.
func (c Config) capacity(
	machineMemory func() (units.Bytes, error), machineCPUs units.CPUs, ceiling cgroup.Ceiling,
) (*heddlev1.Resources, error) {
	// A task asks for one CPU by default, and under a smaller quota it only runs slower.
	machineCPUs = min(machineCPUs, max(units.CPUs(ceiling.MilliCPUs), units.CPU))
	if c.Memory == 0 {
		total, err := machineMemory()
		if err != nil {
			return nil, fmt.Errorf("memory is not set, and the machine's is unknown: %w", err)
		}
		total = min(total, units.Bytes(ceiling.Memory))
		c.Memory = (total - cmp.Or(c.Reserve.Memory, total/5)) / units.MiB * units.MiB
		if c.Memory <= 0 {
			return nil, fmt.Errorf("reserve.memory is %s, which leaves nothing of the machine's %s", c.Reserve.Memory, total)
		}
	}
	c.CPUs = cmp.Or(c.CPUs, machineCPUs-c.Reserve.CPUs)
	if c.CPUs <= 0 {
		return nil, fmt.Errorf("reserve.cpus is %s, which leaves nothing of the machine's %s", c.Reserve.CPUs, machineCPUs)
	}
	return units.Resources(c.Memory, c.CPUs), nil
}

// askRack gives the script the host's address, as Hadoop does, or else its name.
func askRack(ctx context.Context, script, host string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, topologyTimeout)
	defer cancel()
	if addresses, err := net.DefaultResolver.LookupIP(ctx, "ip4", host); err == nil {
		host = addresses[0].String()
	}
	command := exec.CommandContext(ctx, script, host)
	command.WaitDelay = time.Second
	output, err := command.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%w: %s", err, clip.Text(strings.TrimSpace(string(failed.Stderr)), 1<<10))
	}
	if err != nil {
		return "", err
	}
	racks := strings.Fields(clip.Text(string(output), 1<<10))
	if len(racks) != 1 {
		return "", fmt.Errorf("it must print one rack for %s, but printed %.200q", host, output)
	}
	return racks[0], nil
}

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
