package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/resourcemanager/internal/datadir"
)

// Recover makes a stopped member a cluster of its own. It replays the log into
// machine, whose snapshot becomes the state.
func Recover(ctx context.Context, config Config, machine Machine) error {
	if _, err := os.Stat(config.Dir); err != nil {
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
	d, err := datadir.Open(config.Dir, config.Credentials.Name, settings.Logger)
	if datadir.IsLoss(err) {
		return fmt.Errorf("%w: recover another ResourceManager, or move %s away and restore a saved snapshot", err, config.Dir)
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	switch hasData := d.HasData(); {
	case hasData && !wantData:
		return fmt.Errorf("%s holds a cluster's data, which is never overwritten: move it away first", config.Dir)
	case !hasData && wantData:
		return fmt.Errorf("%s holds no data to recover from", config.Dir)
	}
	if voteFrom, err := d.GetUint64([]byte(datadir.VoteFromKey)); err != nil || d.Position() < voteFrom {
		return cmp.Or(err, fmt.Errorf("%s holds an unfinished copy of the log: recover another ResourceManager", config.Dir))
	}
	_, nowhere := raft.NewInmemTransport("")
	settings.NoSnapshotRestoreOnStart = true
	before, err := raft.GetConfiguration(settings, &fsm{machine: machine}, d, d, d.Snapshots(), nowhere)
	if err != nil {
		return err
	}
	if err := config.requireStopped(ctx, slices.Concat(config.members(before), config.listed())); err != nil {
		return err
	}
	alone := raft.Configuration{Servers: []raft.Server{config.self().server()}}
	if !wantData {
		// A founding that was cut short may have left a term, which Raft takes for data.
		if err := d.SetUint64([]byte(datadir.TermKey), 0); err != nil {
			return err
		}
		if err := raft.BootstrapCluster(settings, d, d, d.Snapshots(), nowhere, alone); err != nil {
			return err
		}
	}
	if err := raft.RecoverCluster(settings, &fsm{machine: machine}, d, d, d.Snapshots(), nowhere, alone); err != nil {
		return fmt.Errorf("recover from %s: %w", config.Dir, err)
	}
	// Nodes refuse a leader of an earlier term than they have seen, and how far
	// the lost members got is unknown. No cluster holds an election every second.
	now := time.Now()
	term, err := d.GetUint64([]byte(datadir.TermKey))
	if err != nil {
		return err
	}
	d.ForgetHeld()
	return storeOrigin(d, history{Founders: config.Credentials.Name, Recovered: now.UnixMilli()}, max(term+1, uint64(now.Unix())), 0)
}

// requireStopped keeps a cluster that is only slow from being split in two.
func (c Config) requireStopped(ctx context.Context, members []Member) error {
	layer := newStreamLayer(ctx, c, history{}, nil)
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
