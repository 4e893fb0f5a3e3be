package resourcemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/heddle/heddle/resourcemanager/internal/backup"
	"github.com/heddle/heddle/resourcemanager/internal/consensus"
	"github.com/heddle/heddle/resourcemanager/internal/datadir"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

// Recover makes a ResourceManager whose quorum is lost for good a cluster of its
// own, with all that its log holds. Every ResourceManager must be stopped.
func Recover(ctx context.Context, config Config) error {
	return refound(ctx, config, consensus.Recover,
		&offlineMachine{state: state.New(), prepare: func(s *state.State) { s.Recover(time.Now()) }})
}

// Restore makes a ResourceManager with an empty DataDir a cluster of its own,
// from a saved snapshot. Every ResourceManager must be stopped.
func Restore(ctx context.Context, config Config, saved io.Reader) error {
	snapshot, taken, err := backup.Decode(saved)
	if err != nil {
		return fmt.Errorf("read the snapshot: %w", err)
	}
	restored, err := state.Restore(snapshot)
	if err != nil {
		return err
	}
	return refound(ctx, config, consensus.Restore,
		&offlineMachine{state: restored, prepare: func(s *state.State) { s.Rewind(taken, time.Now()) }})
}

func refound(
	ctx context.Context, config Config, found func(context.Context, consensus.Config, consensus.Machine) error, from *offlineMachine,
) error {
	p := &process{config: config.withDefaults()}
	defer p.close()
	if err := p.open(); err != nil {
		return err
	}
	p.members[p.self].Address = cmp.Or(p.members[p.self].Address, config.Listen)
	err := found(ctx, p.raftConfig(nil), from)
	return cmp.Or(from.failure, err) // Raft does not pass on why a snapshot was refused.
}

// An offlineMachine is the [consensus.Machine] of a ResourceManager that is not running.
type offlineMachine struct {
	state *state.State
	// prepare is the last change to the state.
	prepare func(*state.State)
	failure error
}

func (s *offlineMachine) Apply(entries []consensus.Entry) {
	for _, entry := range entries {
		command, err := state.DecodeCommand(entry.Data)
		s.failure = cmp.Or(s.failure, err)
		if s.failure == nil {
			s.state.Apply(entry.Term, command, nil)
		}
	}
}

func (s *offlineMachine) Restore(data []byte) error {
	restored, err := state.Restore(data)
	s.failure = cmp.Or(s.failure, err)
	if err == nil {
		s.state = restored
	}
	return err
}

func (s *offlineMachine) Snapshot() ([]byte, error) {
	if s.failure != nil {
		return nil, s.failure
	}
	s.prepare(s.state)
	if err := s.state.Audit(); err != nil {
		return nil, err
	}
	return s.state.Snapshot()
}

// ErrDataInUse means that a running ResourceManager has the DataDir. It checked its files when it started.
var ErrDataInUse = datadir.ErrInUse

// CheckData reads all that a stopped ResourceManager has stored, and changes
// nothing. It reports whether there is data, or says what is lost or damaged.
func CheckData(ctx context.Context, config Config) (hasData bool, _ error) {
	p := &process{config: config.withDefaults()}
	defer p.close()
	if err := p.open(); err != nil {
		return false, err
	}
	replay := &offlineMachine{state: state.New()}
	hasData, err := consensus.Check(ctx, p.raftConfig(nil), replay)
	if !errors.Is(err, replay.failure) {
		err = errors.Join(err, replay.failure)
	}
	return hasData, err
}
