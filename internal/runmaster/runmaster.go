package runmaster

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
)

// Serve returns at once unless the cluster started this process to carry out a
// plan. Then it does so, and exits.
func Serve() {
	encoded := os.Getenv(planVariable)
	if encoded == "" {
		return
	}
	err := api.RunMaster(context.Background(), func(ctx context.Context, pool *api.Pool) error {
		r := &runner{pool: pool, secret: rand.Text()}
		if err := json.Unmarshal([]byte(encoded), &r.plan); err != nil {
			return fmt.Errorf("read %s: %w", planVariable, err)
		}
		return r.run(ctx)
	})
	// What this process prints appears among the command's output.
	if err != nil && !errors.Is(err, api.ErrReplaced) {
		fmt.Fprintln(os.Stderr, "heddle run:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

type runner struct {
	plan     Plan
	pool     *api.Pool
	progress *progress
	secret   string
}

// A tryResult is how one try at a rank went.
type tryResult struct {
	rank   int
	node   string
	exit   *heddlev1.Exit
	lasted time.Duration
}

func (e tryResult) String() string {
	return fmt.Sprintf("rank %d, in container %d on %s: %s", e.rank, e.exit.GetContainerId(), e.node, e.exit.GetDiagnostics())
}

func (r *runner) run(ctx context.Context) error {
	debug.SetMemoryLimit(r.pool.Container().Context().GetContainer().GetResources().GetMemoryBytes() / 2)
	finished, damaged, err := readRecords(ctx, r.pool.Container(), r.pool.Container().Context().GetContainer().GetAttempt())
	if err != nil {
		return err
	}
	r.progress = newProgress(r.plan, finished)
	for _, name := range damaged {
		r.progress.warn(fmt.Sprintf("record %s in the cluster store is damaged, so copies that had succeeded may run again", name))
	}
	defer publish(ctx, r.pool, r.progress)()
	if r.plan.Gang {
		return r.runWithRetries(ctx, r.tryGang)
	}

	ranks, ctx := errgroup.WithContext(ctx)
	// Ranks that wait for their first container take memory, so only so many do.
	waiting := make(chan struct{}, maxAtOnce)
	for rank := 0; rank < r.plan.Containers && ctx.Err() == nil; rank++ {
		if finished.Bit(rank) == 1 {
			continue
		}
		waiting <- struct{}{}
		placed := sync.OnceFunc(func() { <-waiting })
		ranks.Go(func() error {
			return r.runWithRetries(ctx, func(ctx context.Context, try int) (tryResult, error) {
				lease, err := r.pool.Acquire(ctx, r.pool.Spec().GetLargestContainer())
				placed()
				if err != nil {
					return tryResult{}, err
				}
				return r.runCopies(ctx, rank, try, []*api.Lease{lease}), nil
			})
		})
	}
	return ranks.Wait()
}

// runWithRetries repeats a rank or a gang for as long as the plan says.
func (r *runner) runWithRetries(ctx context.Context, try func(ctx context.Context, number int) (tryResult, error)) error {
	for past := new(history); ; {
		end, err := try(ctx, past.tries)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		switch past.decide(r.plan, end.exit, end.lasted) {
		case done:
			return nil
		case giveUp:
			r.progress.gaveUp(end.exit)
			if past.tries > 1 {
				return fmt.Errorf("after %d tries, %v", past.tries, end)
			}
			return errors.New(end.String())
		case again:
			r.progress.retrying(end)
		}
		if err := retry.Sleep(ctx, past.pause); err != nil {
			return err
		}
	}
}

func (r *runner) tryGang(ctx context.Context, try int) (tryResult, error) {
	r.progress.reset()
	leases, err := r.pool.AcquireGang(ctx, r.pool.Spec().GetLargestContainer(), r.plan.Containers)
	if err != nil {
		return tryResult{}, err
	}
	return r.runCopies(ctx, 0, try, leases), nil
}

// runCopies runs the ranks from first on, and stops them all if one ends that
// should not have. It returns that one's result, or else a success.
func (r *runner) runCopies(ctx context.Context, first, try int, leases []*api.Lease) tryResult {
	began := time.Now()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	outcome := tryResult{exit: &heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED}}
	var once sync.Once
	interrupt := func(i int, exit *heddlev1.Exit) {
		once.Do(func() {
			outcome = tryResult{rank: first + i, node: leases[i].Container().GetNode().GetName(), exit: exit}
		})
		stop()
	}

	places := make([]place, len(leases))
	each(leases, func(i int, lease *api.Lease) {
		var err error
		if places[i], err = r.place(ctx, lease); err != nil {
			interrupt(i, &heddlev1.Exit{ContainerId: lease.Container().GetId(), Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Diagnostics: err.Error()})
		}
	})
	peers := ""
	if r.plan.Gang {
		peers = addresses(places)
	}
	each(leases, func(i int, lease *api.Lease) {
		if ctx.Err() != nil {
			lease.Release()
			return
		}
		ended := r.progress.started(first+i, try, lease.Container())
		environment := r.plan.environment(lease.Container(), first+i, try, places[i], peers)
		environment[secretVariable] = r.secret
		exit := lease.Run(ctx, &heddlev1.Launch{
			Command: r.plan.Command, Files: r.pool.Spec().GetMaster().GetFiles()[1:],
			Environment: environment, ReaderTimeoutMillis: r.plan.ReaderTimeout.Milliseconds(),
		})
		ended(exit)
		if !succeeded(exit) || r.plan.Restart {
			interrupt(i, exit)
		}
	})
	outcome.lasted = time.Since(began)
	return outcome
}

func (r *runner) place(ctx context.Context, lease *api.Lease) (place, error) {
	own := place{host: lease.Host()}
	if r.plan.Ports == 0 {
		return own, nil
	}
	ports, err := lease.ReservePorts(ctx, r.plan.Ports)
	for _, port := range ports {
		own.ports = append(own.ports, strconv.Itoa(int(port)))
	}
	return own, err
}

// each calls do for all leases at once, and waits.
func each(leases []*api.Lease, do func(int, *api.Lease)) {
	var others sync.WaitGroup
	for i := 1; i < len(leases); i++ {
		others.Go(func() { do(i, leases[i]) })
	}
	do(0, leases[0])
	others.Wait()
}
