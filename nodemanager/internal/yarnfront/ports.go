package yarnfront

import (
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/nodemanager/internal/state"
)

// listen binds the ports of the container protocol and of the shuffle.
func (c Config) listen() (calls, fetches net.Listener, _ error) {
	host, text, _ := net.SplitHostPort(c.Listen) // The node has checked it.
	given := state.Ports{Shuffle: c.ShufflePort}
	given.Calls, _ = strconv.Atoi(text)
	if given.Shuffle == 0 && given.Calls != 0 {
		given.Shuffle = given.Calls + 1
	}
	before, err := state.LoadPorts(c.StateDir)
	if errors.Is(err, checksum.ErrDamaged) {
		c.Log.Warn("the YARN front takes new ports, since the file with its earlier ones is damaged", "error", err)
	}
	calls, err = c.bind(host, given.Calls, before.Calls)
	if err != nil {
		return nil, nil, err
	}
	if fetches, err = c.bind(host, given.Shuffle, before.Shuffle); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("shufflePort: %w", err), calls.Close())
	}
	if bound := (state.Ports{Calls: portOf(calls), Shuffle: portOf(fetches)}); bound != given && bound != before {
		if err := state.SavePorts(c.StateDir, bound); err != nil {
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
