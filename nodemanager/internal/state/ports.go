package state

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/heddle/heddle/internal/base/checksum"
)

const portsFile = "yarn-ports.json"

// Ports are those that were free when the YARN front chose them. They are kept because running frameworks never learn of new ones.
type Ports struct {
	Calls   int `json:"calls"`
	Shuffle int `json:"shuffle"`
}

// LoadPorts returns the ports that are stored in a state directory, or zeros with an error.
func LoadPorts(dir string) (Ports, error) {
	path := filepath.Join(dir, portsFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return Ports{}, err
	}
	var ports Ports
	if err := checksum.UnmarshalJSON(data, "calls", &ports); err != nil {
		return Ports{}, fmt.Errorf("%s %w", path, err)
	}
	return ports, nil
}

// SavePorts replaces the stored ports. The file is not synced, since no framework's container survives a loss of power.
func SavePorts(dir string, ports Ports) error {
	return save(filepath.Join(dir, portsFile), ports, false)
}
