package yarnfront

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/storage"
)

// portsFile has the ports that were free when the node chose them. Running frameworks never learn of new ones.
const portsFile = "yarn-ports.json"

type ports struct {
	Calls   int `json:"calls"`
	Shuffle int `json:"shuffle"`
}

// listen binds the ports of the container protocol and of the shuffle.
func (c Config) listen() (calls, fetches net.Listener, _ error) {
	host, text, _ := net.SplitHostPort(c.Listen) // The node has checked it.
	given := ports{Shuffle: c.ShufflePort}
	given.Calls, _ = strconv.Atoi(text)
	if given.Shuffle == 0 && given.Calls != 0 {
		given.Shuffle = given.Calls + 1
	}
	path := filepath.Join(c.StateDir, portsFile)
	var before ports
	if data, err := os.ReadFile(path); err == nil && checksum.UnmarshalJSON(data, "crc32c", &before) != nil {
		c.Log.Warn("the YARN front takes new ports, since the file with its earlier ones is damaged", "file", path)
		before = ports{}
	}
	calls, err := c.bind(host, given.Calls, before.Calls)
	if err != nil {
		return nil, nil, err
	}
	if fetches, err = c.bind(host, given.Shuffle, before.Shuffle); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("shufflePort: %w", err), calls.Close())
	}
	if bound := (ports{portOf(calls), portOf(fetches)}); bound != given && bound != before {
		if err := savePorts(path, bound); err != nil {
			return nil, nil, errors.Join(err, calls.Close(), fetches.Close())
		}
	}
	return calls, fetches, nil
}

func (c Config) bind(host string, given, before int) (net.Listener, error) {
	if given == 0 && before != 0 {
		listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(before)))
		if err == nil {
			return listener, nil
		}
		c.Log.Warn("the YARN front takes a new port, which frameworks that are running will not find", "error", err)
	}
	return net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(given)))
}

func savePorts(path string, bound ports) error {
	data, err := checksum.MarshalJSON(bound)
	if err != nil {
		return err
	}
	target, err := storage.Parse(path)
	if err != nil {
		return err
	}
	return storage.WriteFile(context.Background(), storage.Local{SkipSync: true}, target, data)
}
