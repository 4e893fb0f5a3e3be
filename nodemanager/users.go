package nodemanager

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/nodemanager/internal/account"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

// The values of UsersConfig.RunAs.
const (
	runAsSubmitter = "submitter"
	runAsSelf      = "self"
)

// UsersConfig says which Unix accounts containers run as. An account is given by
// its name, or as UID:GID.
type UsersConfig struct {
	// RunAs is "submitter", which needs root on Linux, or "self", the
	// NodeManager's own account. The default is submitter, unless the node is embedded.
	RunAs string `yaml:"runAs,omitempty"`
	// Accounts gives users other accounts than those of their names. These may
	// be system accounts.
	Accounts map[string]string `yaml:"accounts,omitempty"`
	// Shared is the account of users who have none, or only a system account.
	// Without it their containers are refused.
	Shared string `yaml:"shared,omitempty"`
	// MinUID is the least id that is not a system account's, by default 1000.
	MinUID uint32 `yaml:"minUID,omitempty"`
}

func (u UsersConfig) hasRules() bool { return len(u.Accounts) > 0 || u.Shared != "" || u.MinUID != 0 }

func (u UsersConfig) check() error {
	var problems configfile.Problems
	problems.Require(slices.Contains([]string{"", runAsSubmitter, runAsSelf}, u.RunAs),
		"users.runAs is %q, but must be submitter or self", u.RunAs)
	problems.Require(u.RunAs != runAsSelf || !u.hasRules(), "users.runAs is self, so the other settings under users would do nothing")
	for _, user := range slices.Sorted(maps.Keys(u.Accounts)) {
		err := account.CheckName(u.Accounts[user])
		problems.Require(err == nil, "users.accounts.%s: %w", user, err)
	}
	err := account.CheckName(u.Shared)
	problems.Require(u.Shared == "" || err == nil, "users.shared: %w", err)
	return errors.Join(problems...)
}

// separateUsers returns the accounts for containers, or none if they run as the
// NodeManager.
func (n *node) separateUsers() (*account.Directory, error) {
	config, users, isRoot := n.config, n.config.Users, os.Geteuid() == 0
	switch {
	case config.Embedded:
		return nil, nil
	case users.RunAs == runAsSelf:
		config.Logger.Warn("users are not kept apart: every container runs as the NodeManager's account, and can read the node's key, "+
			"other jobs' files and secrets, and the cluster store. To separate them, run as root with users.runAs: submitter", "uid", os.Geteuid())
		return nil, nil
	case !isRoot || !account.Supported:
		return nil, errors.New("to run containers as their submitters the NodeManager must be root, on Linux. To run them as its own account, " +
			"where every task can read the node's key and other users' files, set only runAs: self under users")
	}
	for _, secret := range []string{config.Credentials, config.HTTP.Certificate} {
		if info, err := os.Stat(secret); err == nil && (info.Mode()&0o077 != 0 || workdir.Owner(info) != 0) {
			return nil, fmt.Errorf("%s holds a key that tasks might read: run chown root and chmod 600 on it", secret)
		}
	}
	if err := admitToStateDir(config); err != nil {
		return nil, fmt.Errorf("stateDir: %w", err)
	}
	return &account.Directory{Rules: account.Rules{Accounts: users.Accounts, Shared: users.Shared, MinUID: cmp.Or(users.MinUID, 1000)}}, nil
}

// admitToStateDir lets containers through to a work directory that lies in it.
// What else is there is private by its own mode.
func admitToStateDir(config Config) error {
	if !slices.Contains(config.WorkDirs, config.StateDir) {
		return nil
	}
	if err := workdir.MakePassable(config.StateDir); err != nil {
		return err
	}
	return os.Chmod(config.StateDir, 0o711)
}
