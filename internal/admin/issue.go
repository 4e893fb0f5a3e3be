package admin

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"time"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
)

// IssueUser writes a user's files to a new folder. configPath is a ResourceManager's file, which names the authority.
func IssueUser(dir, configPath, name string, validFor time.Duration) error {
	if validFor <= 0 {
		return cli.Usagef("--valid-for is %v, but must be more than zero", validFor)
	}
	return issue(dir, configPath, DefaultDataDir, func(e *enrolment, _ resourcemanager.Config) error { return e.addUser(".", name, validFor) })
}

// IssueNode is [IssueUser] for a node.
func IssueNode(dir, configPath, address, dataDir string, reserve nodemanager.ReserveConfig) error {
	at, err := ParseEndpoint(address, NodePort)
	if err != nil {
		return err
	}
	return issue(dir, configPath, dataDir, func(e *enrolment, _ resourcemanager.Config) error { return e.addNode(".", at, reserve) })
}

// IssueResourceManager is [IssueUser] for a ResourceManager that is to join the cluster.
func IssueResourceManager(dir, configPath, name, address, dataDir string) error {
	if !regexp.MustCompile(`^\w[\w.-]{0,63}$`).MatchString(name) {
		return cli.Usagef("%q is not a ResourceManager's name: use up to 64 letters, digits and _ . -", name)
	}
	at, err := ParseEndpoint(address, ResourceManagerPort)
	if err != nil {
		return err
	}
	return issue(dir, configPath, dataDir, func(e *enrolment, config resourcemanager.Config) error {
		config.Join, config.ResourceManagers = true, []resourcemanager.Member{{Name: name, Address: at.String()}}
		return e.addResourceManager(".", name, at, config)
	})
}

func issue(dir, configPath, dataDir string, add func(*enrolment, resourcemanager.Config) error) error {
	config, err := LoadManagerConfig(configPath)
	if err != nil {
		return err
	}
	if len(config.ResourceManagers) == 0 {
		return fmt.Errorf("%s does not say where others reach the cluster: list resourceManagers in it", configPath)
	}
	authority, err := identity.LoadAuthority(config.Authority)
	if err != nil {
		return err
	}
	e, err := newEnrolment(authority, config.Store, dataDir)
	if err != nil {
		return err
	}
	e.members = config.ResourceManagers
	if err := add(e, config); err != nil {
		return err
	}
	return e.write(dir)
}

// LoadManagerConfig is for the commands whose --config has a default.
func LoadManagerConfig(path string) (resourcemanager.Config, error) {
	config, err := resourcemanager.LoadConfig(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: run this on a ResourceManager's host, and name its file with --config", err)
	}
	return config, err
}
