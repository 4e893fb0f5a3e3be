package api

import (
	"errors"
	"fmt"
	"net"

	"github.com/heddle/heddle/internal/base/configfile"
)

// ClientConfig is the content of a client file.
type ClientConfig struct {
	// ResourceManagers are the host and port of each.
	ResourceManagers []string `yaml:"resourceManagers"`
	// Credentials is the path of a user's PEM file.
	Credentials string `yaml:"credentials"`
	// ActFor is the user for whom to act, if the cluster's proxyUsers allow it. No
	// file sets it.
	ActFor string `yaml:"-"`
}

// LoadClientConfig reads a client file. A relative path in it starts from its folder.
func LoadClientConfig(path string) (ClientConfig, error) {
	var config ClientConfig
	err := configfile.Load(path, &config)
	if err != nil {
		return ClientConfig{}, err
	}
	if err := config.check(); err != nil {
		return ClientConfig{}, fmt.Errorf("%s: %w", path, err)
	}
	config.Credentials, err = configfile.Resolve(path, config.Credentials)
	return config, err
}

func (c ClientConfig) check() error {
	if len(c.ResourceManagers) == 0 {
		return errors.New("resourceManagers must list at least one host:port")
	}
	for _, address := range c.ResourceManagers {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("resourceManagers: %q is not a host:port", address)
		}
	}
	if c.Credentials == "" {
		return errors.New("credentials must name a user's PEM file")
	}
	return nil
}
