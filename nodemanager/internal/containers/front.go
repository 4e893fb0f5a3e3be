package containers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/frontenv"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/nodemanager/internal/account"
	"github.com/heddle/heddle/nodemanager/internal/cache"
	"github.com/heddle/heddle/nodemanager/internal/shim"
)

// A FrontLaunch is a container that an ApplicationMaster starts through a front.
type FrontLaunch struct {
	Launch *heddlev1.Launch
	// Input is put in a file that only the container's account can read.
	Input []byte
	// FileKey, if set, signs requests to the front for the application's served files.
	FileKey []byte
}

// StartFromFront is [Manager.Start] for a front.
func (m *Manager) StartFromFront(ctx context.Context, caller identity.Identity, token []byte, l FrontLaunch) error {
	return m.startWithToken(ctx, caller, token, launch{Launch: l.Launch, input: l.Input, fileKey: l.FileKey})
}

// prepareForFront makes what a launch that names a front has besides, and returns the variables that tell of it.
func (m *Manager) prepareForFront(c *container, l launch, owner *account.Account) (map[string]string, error) {
	added, offered := m.config.Fronts[l.GetFront()]
	if !offered {
		return nil, fmt.Errorf("its %s front is off", l.GetFront())
	}
	disk := c.record.WorkDir
	userCache, err := m.config.UserCaches.Folder(disk, cache.Recipient{User: l.grant.GetUser(), Account: owner})
	if err != nil {
		return nil, err
	}
	variables := map[string]string{frontenv.Cache: userCache, frontenv.CacheLimit: strconv.FormatInt(m.config.UserCaches.Limit(), 10)}
	maps.Copy(variables, added)
	// Its frameworks write to every disk, and read what their other containers have left on any.
	servedDirs := []string{disk.Served(c.application.id)}
	for _, other := range m.config.Health.Usable() {
		own, served := other.Application(c.application.id), other.Served(c.application.id)
		if other != disk && errors.Join(os.MkdirAll(served, 0o700), owner.Give(served), owner.Lend(own)) == nil {
			servedDirs = append(servedDirs, served)
		}
	}
	variables[frontenv.ServedDirs] = strings.Join(servedDirs, ",")
	if l.input == nil {
		return variables, nil
	}
	path := filepath.Join(disk.Container(c.application.id, c.id), "input")
	variables[frontenv.Input] = path
	if err := os.WriteFile(path, l.input, 0o600); err != nil {
		return nil, err
	}
	return variables, owner.Lend(path)
}

// blameDisk makes a container LOST if it could not prepare itself on a disk that has gone bad or full. Its framework
// then runs the task again, and does not count a failure.
func (m *Manager) blameDisk(c *container, outcome *shim.Outcome) {
	if !c.ofFront || outcome.Cause != heddlev1.ExitCause_EXIT_CAUSE_EXITED || outcome.Code != frontenv.Unprepared {
		return
	}
	m.config.Health.CheckDisks()
	if !slices.Contains(m.config.Health.Usable(), c.record.WorkDir) {
		outcome.Cause, outcome.Code = heddlev1.ExitCause_EXIT_CAUSE_LOST, 0
		outcome.Reason = fmt.Sprintf("node %s could not start it: %s is full or faulty", m.config.Node.Name, c.record.WorkDir)
	}
}

// AwaitTokenKeys returns once a leader has given the keys of the node's tokens.
func (m *Manager) AwaitTokenKeys(ctx context.Context) error { return await(ctx, m.hasTokenKeys) }

// ContainerTokens returns each token that would start a container, if it is one of this life of the node.
func (m *Manager) ContainerTokens(c *heddlev1.Container) (tokens [][]byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.GetNode().GetIncarnation() != m.node.Incarnation {
		return nil
	}
	for _, key := range m.tokenKeys {
		tokens = append(tokens, identity.TokenKey(key).Sign(c))
	}
	return tokens
}

// CheckAttempt refuses an attempt that is over, or whose application the node does not host. Its errors are gRPC's.
func (m *Manager) CheckAttempt(ctx context.Context, caller identity.Identity) error {
	hosted := func() bool { return m.applications[caller.Name] != nil }
	return m.whenKnown(ctx, "a container of "+caller.Name, hosted, func() error {
		if app := m.applications[caller.Name]; app.ended || caller.Attempt <= app.endedAttempt {
			return status.Errorf(codes.PermissionDenied, "attempt %d of %s is over", caller.Attempt, caller.Name)
		}
		return nil
	})
}

// own returns a container of the caller's application, from any of its attempts.
func (m *Manager) own(caller identity.Identity, id uint64) (*container, error) {
	if c := m.containers[id]; c != nil && m.applications[caller.Name] == c.application {
		return c, nil
	}
	return nil, status.Errorf(codes.NotFound, "node %s has no container %d of %s", m.config.Node.Name, id, caller.Name)
}

// Stop begins to end a container for its ApplicationMaster. Its errors are gRPC's.
func (m *Manager) Stop(caller identity.Identity, id uint64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, err := m.own(caller, id)
	if err != nil {
		return err
	}
	if c.master {
		return status.Errorf(codes.PermissionDenied, "container %d is an ApplicationMaster's own", id)
	}
	m.stop(c, shim.Order{Cause: heddlev1.ExitCause_EXIT_CAUSE_STOPPED, Reason: "stopped by its ApplicationMaster", Grace: m.config.StopGrace})
	return nil
}

// A Status says how far a container has come.
type Status struct {
	Resources *heddlev1.Resources
	Started   bool
	// Exit is nil until it has ended.
	Exit *heddlev1.Exit
}

// Status describes a container to its ApplicationMaster. Its errors are gRPC's.
func (m *Manager) Status(caller identity.Identity, id uint64) (Status, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c, err := m.own(caller, id)
	if err != nil {
		return Status{}, err
	}
	return Status{Resources: c.resources, Started: c.started, Exit: c.exit}, nil
}

// FileKey returns the latest that a launch has brought for an application that has not ended, or nil.
func (m *Manager) FileKey(application string) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if app := m.applications[application]; app != nil && !app.ended {
		return slices.Clone(app.fileKey)
	}
	return nil
}

// noteFileKey keeps the key of the latest grant, in whichever order containers are started or adopted.
func (app *application) noteFileKey(container uint64, key []byte) {
	if len(key) > 0 && container > app.fileKeyFrom {
		app.fileKey, app.fileKeyFrom = key, container
	}
}

// Alive reports whether the node has a container that has not ended.
func (m *Manager) Alive(id uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.containers[id]
	return c != nil && c.exit == nil
}
