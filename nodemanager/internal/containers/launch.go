package containers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/internal/storage/s3"
	"github.com/heddle/heddle/nodemanager/internal/account"
	"github.com/heddle/heddle/nodemanager/internal/cache"
	"github.com/heddle/heddle/nodemanager/internal/cgroup"
	"github.com/heddle/heddle/nodemanager/internal/shim"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

const contextVariable, logDirVariable = "HEDDLE_CONTAINER", "HEDDLE_LOG_DIR"

// A badLaunchError is a fault of the launch, which any node would meet.
type badLaunchError struct{ error }

// launch is a container on its way to running.
type launch struct {
	*heddlev1.Launch
	grant       *heddlev1.Container
	credentials []byte
	// These are as in a [FrontLaunch].
	input, fileKey []byte
}

func (l launch) check() error {
	if len(l.GetSealedEnvironment()) > 0 {
		return errors.New("the application's environment was encrypted under a signing key that has been retired; submit it again")
	}
	if len(l.GetCommand()) == 0 || l.GetCommand()[0] == "" {
		return errors.New("the launch has no command")
	}
	if slices.ContainsFunc(l.GetCommand(), func(argument string) bool { return strings.Contains(argument, "\x00") }) {
		return errors.New("the command has a NUL byte in it")
	}
	for name, value := range l.GetEnvironment() {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			return fmt.Errorf("the environment has %q, which cannot be a variable", name)
		}
	}
	return nil
}

// prepare lays out a container's directory, and returns what its shim needs.
func (m *Manager) prepare(ctx context.Context, c *container, l launch) (shim.Spec, *cache.Lease, error) {
	if err := l.check(); err != nil {
		return shim.Spec{}, nil, badLaunchError{err}
	}
	owner, err := m.config.Accounts.For(ctx, l.grant.GetUser())
	if _, refused := errors.AsType[account.RefusedError](err); refused {
		err = badLaunchError{fmt.Errorf("on node %s, %w", m.config.Node.Name, err)}
	}
	if err != nil {
		return shim.Spec{}, nil, err
	}
	disk := c.record.WorkDir
	dir := disk.Container(c.application.id, c.id)
	work, tmp, contextPath := filepath.Join(dir, "work"), filepath.Join(dir, "tmp"), filepath.Join(dir, "context")
	served, logs := disk.Served(c.application.id), disk.Logs(c.application.id, c.id)
	for _, path := range []string{served, work, tmp, logs} {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return shim.Spec{}, nil, err
		}
	}
	if err := m.writeContext(contextPath, l, disk); err != nil {
		return shim.Spec{}, nil, err
	}
	lease, err := m.config.Cache.Provide(ctx, l.GetFiles(), cache.Recipient{User: l.grant.GetUser(), Account: owner}, disk, work)
	if _, bad := errors.AsType[cache.BadFileError](err); bad {
		err = badLaunchError{err}
	}
	if err != nil {
		return shim.Spec{}, nil, err
	}
	// The directories above stay the NodeManager's, so no task can put a link in the place of these.
	if err := errors.Join(owner.GiveTree(work), owner.Give(tmp), owner.Give(served), owner.Give(logs),
		owner.Lend(contextPath), owner.Lend(dir), owner.Lend(disk.Application(c.application.id))); err != nil {
		return shim.Spec{}, lease, err
	}

	variables := baseEnvironment(os.Getenv, l.grant.GetUser(), work, tmp)
	if owner != nil {
		variables["HOME"] = cmp.Or(owner.Home, work)
	}
	if m.config.ShareCloudRole {
		maps.Copy(variables, s3.RoleVariables(os.Getenv, l.GetEnvironment()))
	}
	var program string
	command := l.GetCommand()
	if l.GetFront() != "" {
		added, err := m.prepareForFront(c, l, owner)
		if err == nil {
			program, err = shim.OwnBinary()
		}
		if err != nil {
			return shim.Spec{}, lease, err
		}
		maps.Copy(variables, added)
		command = append([]string{"heddle"}, command...)
	}
	maps.Copy(variables, m.config.Environment)
	maps.Copy(variables, l.GetEnvironment())
	variables[contextVariable], variables[resource.GPUVariable] = contextPath, strings.Join(c.record.GPUs, ",")
	variables[logDirVariable] = logs
	spec := shim.Spec{
		Dir: m.config.State.ContainerDir(c.id), WorkDir: work, Program: program, Command: command, Account: owner,
		Mark:     contextVariable + "=" + contextPath,
		LogLimit: m.config.LogLimit, StopWithParent: m.config.StopWithParent,
		ReaderTimeout: time.Duration(l.GetReaderTimeoutMillis()) * time.Millisecond,
		Limits: cgroup.Limits{
			Memory: c.resources.GetMemoryBytes(), MilliCPUs: c.resources.GetMilliCpus(),
			CapCPU: m.config.CapCPU, Processes: m.config.MaxProcesses,
		},
		Denied: m.config.GPUs.Denied(c.record.GPUs),
	}
	if m.config.Cgroup != "" {
		spec.Cgroup = m.config.Cgroup.Child(fmt.Sprint("container-", c.id))
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		spec.Environment = append(spec.Environment, name+"="+variables[name])
	}
	return spec, lease, nil
}

// baseEnvironment takes a few variables from the NodeManager's own, whose others
// may be secrets.
func baseEnvironment(getenv func(string) string, user, work, tmp string) map[string]string {
	variables := map[string]string{
		"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": work, "LANG": "C.UTF-8",
		"USER": user, "LOGNAME": user, "HADOOP_USER_NAME": user, "PWD": work, "TMPDIR": tmp,
	}
	for _, name := range []string{"PATH", "HOME", "LANG", "TZ"} {
		if value := getenv(name); value != "" {
			variables[name] = value
		}
	}
	return variables
}

func (m *Manager) writeContext(path string, l launch, disk workdir.Dir) error {
	application := l.grant.GetApplicationId()
	told := &heddlev1.ContainerContext{
		Container: l.grant, ResourceManagers: m.config.ResourceManagers(), ListenHost: m.config.ListenHost,
		Credentials: l.credentials, ServedDir: disk.Served(application), LogDir: disk.Logs(application, l.grant.GetId()),
	}
	for _, dir := range m.config.WorkDirs {
		told.AllServedDirs = append(told.AllServedDirs, dir.Served(application))
	}
	data, err := proto.Marshal(told)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
