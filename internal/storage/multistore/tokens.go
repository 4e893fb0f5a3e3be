package multistore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/hdfs"
)

// RenewVariable lists the delegation tokens that the cluster is to renew while an
// application runs, and to cancel after it. Each has the name of its name service.
const RenewVariable = "HEDDLE_RENEW_TOKENS"

// briefTimeout keeps an HDFS that is down from delaying a job that does not need it, or no longer does.
const briefTimeout = 10 * time.Second

// SecureHDFS returns by name the name services that Hadoop's site files describe or that hold
// one of paths, if the files ask for Kerberos. Those that cannot be opened are in the error.
func (s *Stores) SecureHDFS(paths ...storage.Path) (map[string]*hdfs.Store, error) {
	c, err := s.configuration()
	if err != nil || !hdfs.UsesKerberos(c.hadoop) {
		return nil, err
	}
	for _, text := range append(c.hadoop.List("dfs.nameservices"), c.defaultFS()) {
		if !storage.HasScheme(text) {
			text = "hdfs://" + text
		}
		if root, err := storage.Parse(text); err == nil && root.Host() != "" {
			paths = append(paths, root)
		}
	}
	found := map[string]*hdfs.Store{}
	for _, p := range paths {
		if p.Scheme() != storage.HDFS {
			continue
		}
		store, openErr := s.For(p)
		if h, ok := store.(*hdfs.Store); ok {
			found[h.Name()] = h
		}
		err = cmp.Or(err, openErr)
	}
	return found, err
}

// A Delegation is the tokens that a client has got for one application. A nil one has none.
type Delegation struct {
	tokens   []delegated
	stop     context.CancelFunc
	renewing sync.WaitGroup
}

type delegated struct {
	token.Token
	store     *hdfs.Store
	byCluster bool
}

// Delegate adds a token for each name service with Kerberos to variables that came from
// [Stores.Environment]. renewers gives, by name service, the principal with which the cluster
// renews tokens. Any other token is renewed by this process, until the delegation is closed.
// A token that this process was given is passed on, and left to whoever got it.
func Delegate(
	ctx context.Context, getenv func(string) string, variables map[string]string,
	renewers func() (map[string]string, error), warn func(error),
) (_ *Delegation, err error) {
	var shipped settings
	_ = json.Unmarshal([]byte(variables[SettingsVariable]), &shipped) // Without it there is no store.
	maps.DeleteFunc(shipped.HDFS, func(host string, s hdfs.Settings) bool { return s.Security == nil || host != s.Name })
	if len(shipped.HDFS) == 0 {
		return nil, nil //nolint:nilnil // a nil delegation is an empty one
	}
	principals, err := renewers()
	if err != nil {
		return nil, err
	}
	renewal, stop := context.WithCancel(context.WithoutCancel(ctx))
	d := &Delegation{stop: stop}
	var forTasks, forCluster []token.Token
	for _, name := range slices.Sorted(maps.Keys(shipped.HDFS)) {
		unused := name == shipped.UnusedHDFS
		aliases, err := d.add(ctx, shipped.HDFS[name], getenv, principals[name], unused)
		if err != nil && !unused {
			return nil, errors.Join(err, d.Close(All))
		} else if err != nil {
			warn(fmt.Errorf("tasks will have no access to the default HDFS: %w", err))
		}
		forTasks = append(forTasks, aliases...)
	}
	for _, t := range d.tokens {
		if t.byCluster {
			forCluster = append(forCluster, t.Token)
		} else {
			d.renewing.Go(func() { t.store.KeepToken(renewal, t.Token, warn) })
		}
	}
	variables[token.Variable], variables[RenewVariable] = token.Encode(forTasks), token.Encode(forCluster)
	return d, nil
}

// add returns the token of one name service, under each of its names.
func (d *Delegation) add(
	ctx context.Context, settings hdfs.Settings, getenv func(string) string, renewer string, unused bool,
) ([]token.Token, error) {
	store, err := hdfs.New(settings, getenv)
	if err != nil {
		return nil, err
	}
	if given := store.Token(); given != nil {
		return store.Aliases(*given), nil
	}
	if unused {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, briefTimeout)
		defer cancel()
	}
	t, err := store.NewToken(ctx, cmp.Or(renewer, store.Renewer()))
	if err != nil || len(t.Identifier) == 0 {
		store.Close()
	} else {
		d.tokens = append(d.tokens, delegated{t, store, renewer != ""})
	}
	if err != nil {
		return nil, err
	}
	return store.Aliases(t), nil
}

// RenewedHere returns the name services whose tokens last only while this process renews them.
func (d *Delegation) RenewedHere() (names []string) {
	if d != nil {
		for _, t := range d.tokens {
			if !t.byCluster {
				names = append(names, t.Service)
			}
		}
	}
	return names
}

// A Cancellation says which tokens end with a delegation.
type Cancellation int

// The cancellations.
const (
	// None is for an application that may still run.
	None Cancellation = iota
	// Own is for one that has ended on a cluster, which cancels the tokens that it renewed.
	Own
	// All is for one that no cluster looks after.
	All
)

// Close stops renewing, and cancels tokens.
func (d *Delegation) Close(which Cancellation) (err error) {
	if d == nil {
		return nil
	}
	d.stop()
	d.renewing.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), briefTimeout)
	defer cancel()
	for _, t := range d.tokens {
		if which == All || which == Own && !t.byCluster {
			err = errors.Join(err, t.store.CancelToken(ctx, t.Token))
		}
		t.store.Close()
	}
	return err
}
