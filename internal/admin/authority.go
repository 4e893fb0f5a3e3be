package admin

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager"
)

// A KeyStep is one step in replacing the cluster's signing key.
type KeyStep struct {
	// Change is nil to change nothing.
	Change func(*identity.Authority) error
	// AskCluster refuses the step while something still needs the old key.
	AskCluster bool
}

// Apply takes the step on the authority that a ResourceManager's file names, and returns that with its path.
func (s KeyStep) Apply(ctx context.Context, configPath string) (_ *identity.Authority, path string, _ error) {
	config, err := LoadManagerConfig(configPath)
	if err != nil {
		return nil, "", err
	}
	authority, err := identity.LoadAuthority(config.Authority)
	if err != nil || s.Change == nil {
		return authority, config.Authority, err
	}
	if s.AskCluster && authority.MayRetire() {
		if err := checkRetirement(ctx, config, authority); err != nil {
			return nil, "", fmt.Errorf("%w\nNothing was changed. --force retires the key all the same, as after a leak", err)
		}
	}
	if err := s.Change(authority); err != nil {
		return nil, "", err
	}
	data, err := authority.PEM()
	if err != nil {
		return nil, "", err
	}
	return authority, config.Authority, replaceSecret(config.Authority, data)
}

// SaveRenewed replaces a user's credentials, and says when the new ones expire.
func SaveRenewed(path string, pem []byte) (expires time.Time, _ error) {
	credentials, err := identity.Parse(pem)
	if err != nil {
		return expires, err
	}
	return credentials.Holder().Expires, replaceSecret(path, pem)
}

const retirementTimeout = 30 * time.Second

// checkRetirement asks the leader what retiring the old key would break.
func checkRetirement(ctx context.Context, config resourcemanager.Config, authority *identity.Authority) error {
	credentials, err := identity.Load(config.Credentials, identity.ResourceManager)
	if err != nil {
		return err
	}
	if err := authority.Refresh(credentials); err != nil {
		return err
	}
	addresses := addressesOf(config.ResourceManagers)
	if len(addresses) == 0 {
		addresses = []string{config.Listen}
	}
	leader, err := failover.Dial(addresses, credentials)
	if err != nil {
		return fmt.Errorf("the cluster cannot say what still needs the old key: %w", err)
	}
	defer leader.Close()
	ctx, cancel := context.WithTimeout(ctx, retirementTimeout)
	defer cancel()
	request := &heddlev1.CheckRetirementRequest{Keys: authority.String()}
	response, err := heddlev1.NewAuthorityServiceClient(leader).CheckRetirement(ctx, request)
	if err != nil {
		return fmt.Errorf("the cluster cannot say what still needs the old key: %w", err)
	}
	if obstacles := response.GetObstacles(); len(obstacles) > 0 {
		return fmt.Errorf("the old key is still needed:\n  %s", strings.Join(obstacles, "\n  "))
	}
	return nil
}

// replaceSecret keeps the file's owner and mode, so that root can do it for a service.
func replaceSecret(path string, data []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	old, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(old.Mode().Perm()))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // It has nothing to do after a success.
	owner := old.Sys().(*syscall.Stat_t)
	if err := file.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
