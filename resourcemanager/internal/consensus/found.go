package consensus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	foundingCheck = 50 * time.Millisecond
	// surveyTimeout is how long a member that starts waits for the others' greetings.
	surveyTimeout = time.Second
)

// founding is the history that the listed members would begin.
func (c Config) founding() history { return foundedBy(c.listed()) }

func foundedBy(members []Member) history {
	var names []string
	for _, m := range members {
		names = append(names, m.Name)
	}
	return history{Founders: strings.Join(names, ", ")}
}

// begun reports whether anything has happened since the founding, which writes entry 1 in term 1.
func (n *Node) begun() bool { return n.raft.LastIndex() > 1 || n.raft.CurrentTerm() > 1 }

// found does nothing if a leader has admitted this member meanwhile.
func (n *Node) found() error {
	ctx, cancel := context.WithTimeout(n.running, recordTimeout)
	defer cancel()
	if err := n.config.Record.Prepare(ctx); err != nil {
		return fmt.Errorf("make the cluster store: %w", err)
	}
	var founders raft.Configuration
	for _, m := range n.config.listed() {
		founders.Servers = append(founders.Servers, m.server())
	}
	n.leavingWait.Lock()
	defer n.leavingWait.Unlock()
	if n.running.Err() != nil {
		return nil
	}
	err := storeOrigin(n.store.dir, n.layer.ownHistory(), 0, 0)
	if err == nil {
		err = await(n.running, n.raft.BootstrapCluster(founders))
	}
	if err != nil {
		return fmt.Errorf("found a cluster in %s: %w", n.config.Dir, err)
	}
	n.standing.Store(new(Standing))
	return nil
}

// enter lets Raft use the network, once that is safe. A member that has lost its
// data never gets past this: it starts again when it has been admitted.
func (n *Node) enter(mayFound bool) {
	if n.begun() {
		// If the folder is an old copy, another member may know that.
		ctx, cancel := context.WithTimeout(n.running, surveyTimeout)
		defer cancel()
		_, _ = n.meetAll(ctx, n.Members()) // The cluster goes on without those that are silent.
	} else if !n.awaitFounders(mayFound) {
		return
	}
	close(n.layer.entered)
}

// awaitFounders founds the cluster once every founder has said that it has not
// begun. A majority will not do: two that have lost their disks would elect each
// other. Elections then wait until all have founded it, so that a member with no
// data in a cluster that has begun is never merely late.
func (n *Node) awaitFounders(mayFound bool) (founded bool) {
	started, logged := time.Now(), ""
	for pause := time.Duration(0); !n.config.Join && sleep(n.running, pause); {
		answers, silent := n.meetAll(n.running, n.config.listed())
		begun := slices.ContainsFunc(answers, func(g greeting) bool { return g.Begun })
		pause = foundingCheck
		switch {
		case !n.isWaiting() && (begun || silent == nil && !slices.ContainsFunc(answers, greeting.isWaiting)):
			return true
		case n.isWaiting() && (begun || !mayFound):
			if mayFound || logged == "" {
				n.config.Log.Warn(errWaiting.Error())
			}
			mayFound, logged, pause = false, errWaiting.Error(), surveyInterval
		case n.isWaiting() && silent == nil:
			if err := n.found(); err != nil {
				n.fail(err)
			}
			pause = 0
		case silent != nil && time.Since(started) > callTimeout && silent.Error() != logged && n.running.Err() == nil:
			logged = silent.Error()
			n.config.Log.Warn("a new cluster begins only once all its ResourceManagers run", "reason", silent)
		}
	}
	if n.config.Join && n.isWaiting() {
		n.config.Log.Warn(errWaiting.Error())
	}
	return n.config.Join && !n.isWaiting()
}

// meetAll greets the other members side by side, and returns their answers and who gave none.
func (n *Node) meetAll(ctx context.Context, members []Member) (answers []greeting, silent error) {
	members = slices.DeleteFunc(members, func(m Member) bool { return m.Name == n.config.Credentials.Name })
	greetings, errs := make([]greeting, len(members)), make([]error, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() {
			greetings[i], errs[i] = n.layer.greet(ctx, m, nil)
			n.stopIfSuperseded(errs[i])
		})
	}
	asking.Wait()
	for i, m := range members {
		if errs[i] != nil {
			silent = errors.Join(silent, fmt.Errorf("%s does not answer: %w", m.Name, errs[i]))
		} else {
			answers = append(answers, greetings[i])
		}
	}
	return answers, silent
}

func (n *Node) stopIfSuperseded(err error) {
	if errors.Is(err, errSuperseded) {
		n.fail(fmt.Errorf("%w: on this host, empty %s and set join: true, and then run heddle cluster add", err, n.config.Dir))
	}
}
