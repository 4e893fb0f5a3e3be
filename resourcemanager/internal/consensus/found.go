package consensus

import (
	"errors"
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

const foundingCheck = 50 * time.Millisecond

// founding is the history that the listed members would begin.
func (c Config) founding() history { return foundedBy(c.listed()) }

func foundedBy(members []Member) history {
	var names []string
	for _, m := range members {
		names = append(names, m.Name)
	}
	return history{Founders: strings.Join(names, ", ")}
}

// prepare returns the history of this voter's data, and whether there is no data yet.
func (n *Node) prepare() (own history, blank bool, _ error) {
	existing, err := raft.HasExistingState(n.disk.log, n.disk.stable, n.disk.snapshots)
	if err != nil {
		return own, false, err
	}
	if existing {
		own, err = n.disk.history()
		return own, false, err
	}
	if !n.config.Join {
		own = n.config.founding()
	}
	return own, true, n.disk.setHistory(own)
}

// begun reports whether the log holds more than its founders' names.
func (n *Node) begun() bool { return n.raft.LastIndex() > 1 }

func (n *Node) found() error {
	var founders raft.Configuration
	for _, m := range n.config.listed() {
		founders.Servers = append(founders.Servers, m.server())
	}
	return await(n.layer.open, n.raft.BootstrapCluster(founders))
}

// foundWithOthers founds the cluster once every founder has said that it has not
// begun. A majority will not do: two that have lost their disks would elect each
// other, and overwrite the log of the third. Until then this voter only votes.
func (n *Node) foundWithOthers() {
	started, awaited := time.Now(), ""
	for ; n.layer.open.Err() == nil && n.raft.LastIndex() == 0; time.Sleep(foundingCheck) {
		begun, err := n.askFounders()
		switch {
		case n.layer.open.Err() != nil:
			return
		case begun:
			n.config.Log.Info("the cluster has begun, so this ResourceManager waits for a copy of its log")
			return
		case err == nil:
			// Raft refuses if another founder was quicker, and has been heard from.
			if err := n.found(); err != nil && !errors.Is(err, raft.ErrCantBootstrap) && n.layer.open.Err() == nil {
				n.config.Log.Error("cannot found the cluster", "error", err)
			}
			return
		case time.Since(started) > callTimeout && err.Error() != awaited:
			awaited = err.Error()
			n.config.Log.Warn("a new cluster begins only once all its ResourceManagers run", "reason", err)
		}
	}
}

// askFounders reports whether any other founder has begun, or else who has not answered.
func (n *Node) askFounders() (begun bool, silent error) {
	for _, m := range n.config.listed() {
		if m.Name == n.config.Credentials.Name {
			continue
		}
		conn, theirs, err := n.layer.meet(n.layer.open, m)
		if err != nil {
			n.layer.stopIfSuperseded(err)
			silent = errors.Join(silent, err)
			continue
		}
		if conn.Close(); theirs.Begun {
			return true, nil
		}
	}
	return false, silent
}
