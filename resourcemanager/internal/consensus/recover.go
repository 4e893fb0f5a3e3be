package consensus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// termKey is where Raft keeps its term.
const termKey = "CurrentTerm"

// Recover makes a stopped member a cluster of its own. It replays the log into
// machine, whose snapshot becomes the state.
func Recover(ctx context.Context, config Config, machine Machine) error {
	if _, err := os.Stat(filepath.Join(config.Dir, labelFile)); err != nil {
		return fmt.Errorf("%s holds no data to recover from: %w", config.Dir, err)
	}
	return refound(ctx, config, machine, true)
}

// Restore makes a cluster of one in an empty folder, with machine's snapshot as its state.
func Restore(ctx context.Context, config Config, machine Machine) error {
	return refound(ctx, config, machine, false)
}

func refound(ctx context.Context, config Config, machine Machine, wantData bool) (err error) {
	settings := config.raftSettings()
	d, err := openDisk(config.Dir, config.Credentials.Name, settings.Logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	switch hasData, err := raft.HasExistingState(d.log, d.stable, d.snapshots); {
	case err != nil:
		return err
	case hasData && !wantData:
		return fmt.Errorf("%s holds a cluster's data, which is never overwritten: move it away first", config.Dir)
	case !hasData && wantData:
		return fmt.Errorf("%s holds no data to recover from", config.Dir)
	}
	_, nowhere := raft.NewInmemTransport("")
	settings.NoSnapshotRestoreOnStart = true
	before, err := raft.GetConfiguration(settings, &fsm{machine: machine}, d.log, d.stable, d.snapshots, nowhere)
	if err != nil {
		return err
	}
	if err := config.requireStopped(ctx, slices.Concat(config.members(before), config.listed())); err != nil {
		return err
	}
	alone := raft.Configuration{Servers: []raft.Server{config.self().server()}}
	if !wantData {
		if err := raft.BootstrapCluster(settings, d.log, d.stable, d.snapshots, nowhere, alone); err != nil {
			return err
		}
	}
	if err := raft.RecoverCluster(settings, &fsm{machine: machine}, d.log, d.stable, d.snapshots, nowhere, alone); err != nil {
		return fmt.Errorf("recover from %s: %w", config.Dir, err)
	}
	// Nodes refuse a leader of an earlier term than they have seen, and how far
	// the lost members got is unknown. No cluster holds an election every second.
	now := time.Now()
	term, err := d.stable.GetUint64([]byte(termKey))
	if err != nil {
		return err
	}
	return errors.Join(
		d.stable.SetUint64([]byte(termKey), max(term+1, uint64(now.Unix()))),
		d.setHistory(history{Founders: config.Credentials.Name, Recovered: now.UnixMilli()}))
}

// requireStopped keeps a cluster that is only slow from being split in two.
func (c Config) requireStopped(ctx context.Context, members []Member) error {
	layer := newStreamLayer(c, history{}, nil)
	defer layer.Close()
	tried := map[string]bool{c.Credentials.Name: true}
	for _, m := range members {
		if tried[m.Name] {
			continue
		}
		tried[m.Name] = true
		brief, cancel := context.WithTimeout(ctx, callTimeout)
		_, err := layer.connect(brief, m)
		cancel()
		if err == nil {
			return fmt.Errorf("%s is running at %s: stop every ResourceManager first", m.Name, m.Address)
		}
	}
	return ctx.Err()
}
