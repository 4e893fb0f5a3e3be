package resourcemanager

import (
	"context"
	"errors"

	"github.com/heddle/heddle/resourcemanager/internal/consensus"
	"github.com/heddle/heddle/resourcemanager/internal/datadir"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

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
