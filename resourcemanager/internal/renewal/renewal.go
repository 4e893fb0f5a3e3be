// Package renewal keeps applications' delegation tokens valid while they run, and cancels them afterwards.
//
// The tokens are in an application's sealed environment, so nothing more is replicated: a new
// leader finds them there, and renews each at once.
package renewal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/hdfs"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

const (
	// lookEvery is how soon a change of leader is noticed.
	lookEvery = time.Second
	// maxTokens bounds the work that one application can ask for.
	maxTokens = 64
	// cancelWithin is how long a NameNode or a login that is out of order is waited for.
	cancelWithin = time.Hour
)

// KeepVariable in an application's environment has its tokens renewed but never cancelled.
const KeepVariable = "HEDDLE_KEEP_TOKENS"

// A Renewer uses the ResourceManager's own login, and only with the name services in its own
// configuration: no submission can make it show a ticket to another server.
type Renewer struct {
	Stores *multistore.Stores
	// Root is the cluster store.
	Root   storage.Path
	Unseal func(*heddlev1.Launch) *heddlev1.Launch
	Log    *slog.Logger

	mu sync.Mutex
	// running lasts as long as Run. It is nil outside it.
	running context.Context
	working sync.WaitGroup
	// leader is the one whose applications have been seen.
	leader *leader.Leader
	stops  map[string]context.CancelFunc
	// users has, by a token's identifier, the applications for which it is being renewed.
	users map[string][]string
}

// Principals returns, by name service, whom a token must name as its renewer.
func (r *Renewer) Principals() map[string]string {
	principals := map[string]string{}
	stores, _ := r.Stores.SecureHDFS(r.Root) // Clients are warned of what is missing, and the doctor says why.
	for name, store := range stores {
		// With a ticket that has run out, it is better that the client renews.
		if renewer := store.Renewer(); renewer != "" && !store.Login().Lapsed() {
			principals[name] = renewer
		}
	}
	return principals
}

// Run renews tokens whenever the replica leads, until ctx ends.
func (r *Renewer) Run(ctx context.Context, from *replica.Replica) {
	r.mu.Lock()
	r.running, r.stops = ctx, map[string]context.CancelFunc{}
	r.mu.Unlock()
	for retry.Sleep(ctx, lookEvery) == nil {
		if _, err := replica.Peek(ctx, from, r.follow); errors.Is(err, leader.ErrNotLeader) {
			r.follow(nil)
		}
	}
	r.mu.Lock()
	r.running = nil
	r.mu.Unlock()
	r.working.Wait()
}

// follow starts afresh when the leader changes. On a follower, l is nil.
func (r *Renewer) follow(l *leader.Leader) (leading bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l == r.leader || r.running == nil {
		return l != nil
	}
	for _, stop := range r.stops {
		stop()
	}
	clear(r.stops)
	r.leader = l
	if l != nil {
		for app := range l.State().Applications(0) {
			r.start(app.ID, app.Spec.GetMaster())
		}
	}
	return l != nil
}

// Add renews the tokens of an application that has just been submitted. It does not wait.
func (r *Renewer) Add(id string, launch *heddlev1.Launch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running != nil && r.leader != nil { // Otherwise follow will find it.
		r.start(id, launch)
	}
}

func (r *Renewer) start(id string, launch *heddlev1.Launch) {
	if len(launch.GetSealedEnvironment()) == 0 || r.stops[id] != nil {
		return
	}
	ctx, stop := context.WithCancel(r.running)
	r.stops[id] = stop
	r.working.Go(func() {
		r.forTokens(ctx, id, launch, func(store *hdfs.Store, t token.Token) { r.keep(ctx, id, store, t) })
	})
}

// keep renews a token until ctx ends.
func (r *Renewer) keep(ctx context.Context, id string, store *hdfs.Store, t token.Token) {
	defer r.use(id, t)()
	store.KeepToken(ctx, t, func(err error) { r.warn(id, err) })
	<-ctx.Done()
}

// use notes that an application needs a token. A client that was given one passes it to all its applications.
func (r *Renewer) use(id string, t token.Token) (done func()) {
	key := string(t.Identifier)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.users == nil {
		r.users = map[string][]string{}
	}
	r.users[key] = append(r.users[key], id)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		at := slices.Index(r.users[key], id)
		r.users[key] = slices.Delete(r.users[key], at, at+1)
		if len(r.users[key]) == 0 {
			delete(r.users, key)
		}
	}
}

func (r *Renewer) usedByOthers(id string, t token.Token) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.users[string(t.Identifier)], func(user string) bool { return user != id && r.stops[user] != nil })
}

// Release cancels the tokens of an application that has settled. It does not wait.
func (r *Renewer) Release(id string, launch *heddlev1.Launch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if stop, renewing := r.stops[id]; renewing {
		stop()
		delete(r.stops, id)
	}
	if running := r.running; running != nil {
		r.working.Go(func() {
			if r.Unseal(launch).GetEnvironment()[KeepVariable] != "" {
				return
			}
			ctx, stop := context.WithTimeout(running, cancelWithin)
			defer stop()
			r.forTokens(ctx, id, launch, func(store *hdfs.Store, t token.Token) { r.cancel(ctx, id, store, t) })
		})
	}
}

// cancel tries until the NameNode has agreed or refused. A token that is shared is left to its last application.
func (r *Renewer) cancel(ctx context.Context, id string, store *hdfs.Store, t token.Token) {
	for pauses := retry.Doubling(time.Second, 5*time.Minute); !r.usedByOthers(id, t); {
		err := store.CancelForOwner(ctx, t)
		if err == nil || ctx.Err() != nil {
			return
		}
		r.warn(id, err)
		if errors.Is(err, fs.ErrPermission) || retry.Sleep(ctx, pauses.NextBackOff()) != nil {
			return
		}
	}
}

// forTokens runs use for all of a launch's tokens at once, and waits for them.
func (r *Renewer) forTokens(ctx context.Context, id string, launch *heddlev1.Launch, use func(*hdfs.Store, token.Token)) {
	tokens, err := token.Decode(r.Unseal(launch).GetEnvironment()[multistore.RenewVariable])
	if err != nil {
		r.warn(id, err)
	}
	var using sync.WaitGroup
	for _, t := range tokens[:min(len(tokens), maxTokens)] {
		using.Go(func() {
			if store := r.awaitStore(ctx, id, t.Service); store != nil {
				use(store, t)
			}
		})
	}
	using.Wait()
}

// awaitStore waits for a login that is missing or broken to be put right.
func (r *Renewer) awaitStore(ctx context.Context, id, name string) *hdfs.Store {
	for pauses := retry.Doubling(time.Second, 5*time.Minute); ; {
		stores, err := r.Stores.SecureHDFS(r.Root)
		switch store := storeFor(stores, name); {
		case store != nil:
			return store
		case err == nil:
			r.warn(id, fmt.Errorf("%.100q is not a name service with Kerberos in this ResourceManager's configuration", name))
			return nil
		}
		r.warn(id, err)
		if retry.Sleep(ctx, pauses.NextBackOff()) != nil {
			return nil
		}
	}
}

// storeFor finds a name service by its own name, or by one that Hadoop's clients give their tokens.
func storeFor(stores map[string]*hdfs.Store, name string) *hdfs.Store {
	if store := stores[name]; store != nil {
		return store
	}
	for _, store := range stores {
		if slices.ContainsFunc(store.Aliases(token.Token{}), func(alias token.Token) bool { return alias.Service == name }) {
			return store
		}
	}
	return nil
}

func (r *Renewer) warn(id string, err error) {
	r.Log.Warn("could not look after a delegation token", "application", id, "error", err)
}
