package consensus

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/resourcemanager/internal/datadir"
)

const (
	historyKey    = "HeddleHistory"
	recordTimeout = 30 * time.Second
)

// A Record is a small file outside the dataDir, which outlasts the loss of that.
type Record interface {
	// Prepare makes the place for the record, before a cluster is founded.
	Prepare(ctx context.Context) error
	// Read fails with [fs.ErrNotExist] if the record was never written.
	Read(ctx context.Context) ([]byte, error)
	Write(ctx context.Context, data []byte) error
	// String says where it is.
	String() string
}

// A membership is what a [Record] holds. That it exists says that the member has had data.
type membership struct {
	History history `json:"history"`
	// Alone is set if no other member has a copy of the data.
	Alone bool `json:"alone"`
	// Join is that of the configuration. An admin who sets it later means to add the member to a cluster anew.
	Join bool `json:"join,omitempty"`
	// Term is one that it has stored, and Committed an entry. They expose a folder from a backup.
	Term      uint64 `json:"term"`
	Committed uint64 `json:"committed"`
}

// readMembership returns nil if there is no record. For one that cannot be parsed, the configuration stands in.
func (c Config) readMembership(ctx context.Context) (*membership, error) {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	data, err := c.Record.Read(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s has no usable data, and the cluster store must tell whether it ever had: %w", c.Dir, err)
	}
	recorded := new(membership)
	if json.Unmarshal(data, recorded) != nil || recorded.History == (history{}) {
		return c.configuredMembership(), nil
	}
	return recorded, nil
}

func (c Config) configuredMembership() *membership {
	return &membership{History: c.founding(), Alone: len(c.Addresses) == 1 && !c.Join}
}

// An opening is what a member knows of itself as it starts.
type opening struct {
	dir      *datadir.Dir
	history  history
	standing Standing
	// mayFound is set for a founder that has never had data.
	mayFound bool
}

const restoreAdvice = "no other ResourceManager has a copy: mount its disk again, " +
	"or move the folder away and run heddle resourcemanager restore with a saved snapshot"

// open opens the dataDir. If that has lost data which other members hold, it is set aside.
func (c Config) open(ctx context.Context) (_ opening, err error) {
	// A refusal must leave the place free for the folder that is put back.
	if datadir.IsNew(c.Dir) {
		if err := new(opening).begin(ctx, c); err != nil {
			return opening{}, err
		}
	}
	dir, err := datadir.Open(c.Dir, c.Credentials.Name, raftLogger(c.Log))
	if datadir.IsLoss(err) {
		dir, err = c.replace(ctx, err)
	}
	if err != nil {
		return opening{}, err
	}
	o := opening{dir: dir}
	if dir.HasData() {
		err = o.load()
	} else {
		err = o.begin(ctx, c)
	}
	if err != nil {
		return opening{}, errors.Join(err, dir.Close())
	}
	alone, outdated := o.checkAge(ctx, c)
	if outdated == nil {
		return o, nil
	}
	if err := dir.Close(); err != nil || alone {
		return opening{}, cmp.Or(err, fmt.Errorf(
			"%w. If this copy is all that is left, run heddle resourcemanager recover, which gives out no id twice", outdated))
	}
	if err := c.setAside(outdated); err != nil {
		return opening{}, err
	}
	return c.open(ctx)
}

// checkAge holds the folder against the record, if the store answers in time. A cluster must be able to start without its store.
func (o *opening) checkAge(ctx context.Context, c Config) (alone bool, outdated error) {
	position := o.dir.Position()
	if !o.standing.MayVote(position) {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	recorded, _ := c.readMembership(ctx)
	term, err := o.dir.GetUint64([]byte(datadir.TermKey))
	if recorded == nil || recorded.History != o.history || err != nil {
		return false, nil
	}
	// A member that has rejoined may be in an earlier term than it once stood in.
	if position < recorded.Committed || recorded.Alone && term < recorded.Term {
		return recorded.Alone, fmt.Errorf("%s is an old copy: it ends at entry %d of term %d, and %s records entry %d of term %d",
			c.Dir, position, term, c.Record, recorded.Committed, recorded.Term)
	}
	return false, nil
}

func (c Config) replace(ctx context.Context, loss error) (*datadir.Dir, error) {
	recorded, err := c.readMembership(ctx)
	if err != nil {
		return nil, errors.Join(loss, err)
	}
	if recorded == nil {
		recorded = c.configuredMembership()
	}
	if recorded.Alone {
		return nil, fmt.Errorf("%w, and %s", loss, restoreAdvice)
	}
	if err := c.setAside(loss); err != nil {
		return nil, err
	}
	return datadir.Open(c.Dir, c.Credentials.Name, raftLogger(c.Log))
}

func (c Config) setAside(loss error) error {
	aside, err := datadir.SetAside(c.Dir, time.Now())
	if err != nil {
		return fmt.Errorf("%w, and it cannot be set aside: %w", loss, err)
	}
	c.Log.Error("this ResourceManager has lost data, and will copy the log from the others; check its disk", "cause", loss, "oldFiles", aside)
	return nil
}

// load is for a folder with data.
func (o *opening) load() (err error) {
	if o.standing.VoteFrom, err = o.dir.GetUint64([]byte(datadir.VoteFromKey)); err != nil {
		return err
	}
	data, err := o.dir.Get([]byte(historyKey))
	if errors.Is(err, datadir.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return json.Unmarshal(data, &o.history)
}

// begin is for a folder with no data. With Join, the history is that of the first cluster that calls.
func (o *opening) begin(ctx context.Context, c Config) error {
	o.standing.Waiting = true
	recorded, err := c.readMembership(ctx)
	switch {
	case c.Join && (recorded == nil || !recorded.Alone || !recorded.Join):
	case err != nil:
		return err
	case recorded == nil:
		o.history, o.mayFound = c.founding(), !datadir.HasSetAside(c.Dir)
	case recorded.Alone:
		return fmt.Errorf("%w, and %s. To begin a new cluster instead, remove that record", c.emptied(), restoreAdvice)
	default:
		o.history = recorded.History
	}
	return nil
}

func (c Config) emptied() error {
	return fmt.Errorf("%s is missing or empty, but %s says that %s has had data", c.Dir, c.Record, c.Credentials.Name)
}

// Check is what [Start] checks, for a member that is stopped. It changes nothing,
// and gives machine the snapshot and the entries after it.
func Check(ctx context.Context, config Config, machine Machine) (hasData bool, _ error) {
	adapter := &fsm{machine: machine}
	hasData, err := datadir.Check(config.Dir, config.Credentials.Name, machine.Restore, func(entry *raft.Log) { adapter.Apply(entry) })
	if hasData || err != nil {
		return hasData, err
	}
	recorded, err := config.readMembership(ctx)
	if recorded != nil {
		err = config.emptied()
	}
	return false, err
}

// storeOrigin gives a folder its history, with the term and the entry from which its owner takes part.
func storeOrigin(dir *datadir.Dir, h history, term, voteFrom uint64) error {
	data, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return dir.SetAll(map[string][]byte{
		historyKey:          data,
		datadir.TermKey:     binary.BigEndian.AppendUint64(nil, term),
		datadir.VoteFromKey: binary.BigEndian.AppendUint64(nil, voteFrom),
	})
}

// keepRecord writes the record once the cluster has begun, and again when it changes or is lost.
func (n *Node) keepRecord() {
	const checkEvery = 10 * time.Second
	var checked time.Time
	var last membership
	for sleep(n.running, watchInterval) {
		current := n.membership()
		last.Committed = current.Committed // It changes all the time.
		if !n.begun() || !n.mayVote() || current.Committed == 0 || current == last && time.Since(checked) < checkEvery {
			continue
		}
		if err := n.writeRecord(current); err != nil && n.running.Err() == nil {
			n.config.Log.Error("cannot record in the cluster store that this ResourceManager has data", "error", err)
		}
		last, checked = current, time.Now()
	}
}

func (n *Node) membership() membership {
	return membership{
		History: n.layer.ownHistory(), Alone: n.Alone(), Join: n.config.Join, Term: n.raft.CurrentTerm(), Committed: n.raft.CommitIndex(),
	}
}

func (n *Node) writeRecord(current membership) error {
	data, err := json.Marshal(current)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(n.running, recordTimeout)
	defer cancel()
	if stored, _ := n.config.Record.Read(ctx); string(stored) == string(data) {
		return nil
	}
	return n.config.Record.Write(ctx, data)
}
