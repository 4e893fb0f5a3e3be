//go:build integration

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/testbed"
)

const (
	userCount = 5
	// keyLife keeps the histories short, since checking one takes exponential time.
	keyLife   = 5 * time.Second
	thinkTime = 400 * time.Millisecond
)

// users submit, kill and look up applications under a key that they share, and
// record when they asked and what they were told. Each finds the leader for
// itself, so one may stay with a leader that has been replaced.
type users struct {
	*testbed.Cluster
	began   time.Time
	leave   context.CancelFunc
	working *errgroup.Group

	mu      sync.Mutex
	history []porcupine.Operation
	topic   *topic
}

// A topic is a submit key, and what has been sent and heard under it.
type topic struct {
	key      string
	until    time.Time
	requests []*heddlev1.SubmitRequest
	ids      []string
}

func startUsers(c *testbed.Cluster, seed uint64) *users {
	u := &users{Cluster: c, began: time.Now(), working: new(errgroup.Group)}
	var present context.Context
	present, u.leave = context.WithCancel(c.T.Context())
	for user := range userCount {
		caller, random := c.NewCaller(), rand.New(rand.NewPCG(seed, uint64(100+user)))
		u.working.Go(func() error {
			var last *topic
			for present.Err() == nil {
				time.Sleep(time.Duration(random.Int64N(int64(thinkTime))))
				current := u.currentTopic()
				if err := errors.Join(u.tidy(user, caller, last, current), u.act(user, caller, current, random)); err != nil {
					return err
				}
				last = current
			}
			return u.tidy(user, caller, last, nil)
		})
	}
	return u
}

func (u *users) stop() {
	u.leave()
	_ = u.working.Wait() // check reports it.
}

func (u *users) currentTopic() *topic {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.topic == nil || time.Now().After(u.topic.until) {
		u.topic = &topic{key: fmt.Sprint("key-", time.Since(u.began).Milliseconds()), until: time.Now().Add(keyLife)}
	}
	return u.topic
}

// tidy kills the holder of a key that the user is done with. Whoever is last to do so leaves none.
func (u *users) tidy(user int, caller testbed.Caller, last, current *topic) error {
	if last == nil || last == current {
		return nil
	}
	holder, err := u.perform(user, caller, call{Key: last.key, Verb: statusByKey}, nil)
	if holder.ID != "" {
		_, err = u.perform(user, caller, call{last.key, kill, holder.ID}, nil)
	}
	return err
}

func (u *users) act(user int, caller testbed.Caller, t *topic, random *rand.Rand) error {
	if random.IntN(4) == 0 {
		return u.checkCapacity(caller)
	}
	c, request := u.choose(t, random)
	got, err := u.perform(user, caller, c, request)
	if got.ID != "" {
		u.mu.Lock()
		defer u.mu.Unlock()
		t.ids = append(t.ids, got.ID)
	}
	return err
}

func (u *users) choose(t *topic, random *rand.Rand) (call, *heddlev1.SubmitRequest) {
	u.mu.Lock()
	defer u.mu.Unlock()
	id, heard := pick(random, t.ids[max(0, len(t.ids)-4):])
	request, sent := pick(random, t.requests)
	switch choice := random.IntN(10); {
	case choice < 1 && heard:
		return call{t.key, kill, id}, nil
	case choice < 4 && heard:
		return call{t.key, statusByID, id}, nil
	case choice < 6:
		return call{Key: t.key, Verb: statusByKey}, nil
	case choice < 8 || !sent:
		request = testbed.Plain(t.key, 16*units.MiB, "sleep", "600")
		request.Spec.SubmitKey, request.Spec.MaxAttempts = t.key, 100
		t.requests = append(t.requests, request)
	}
	return call{t.key, submit, request.GetRequestId()}, request
}

// perform repeats a call until it is answered, so no outcome is left unknown.
func (u *users) perform(user int, caller testbed.Caller, c call, request *heddlev1.SubmitRequest) (answer, error) {
	ctx, asked := u.T.Context(), time.Since(u.began)
	var app *heddlev1.Application
	var response *heddlev1.SubmitResponse
	var err error
	switch c.Verb {
	case submit:
		response, err = testbed.Call(ctx, caller, heddlev1.ClientServiceClient.Submit, request)
		app = response.GetApplication()
	case kill:
		app, err = testbed.Call(ctx, caller, heddlev1.ClientServiceClient.KillApplication, &heddlev1.KillApplicationRequest{Id: c.Target})
	case statusByID:
		app, err = testbed.Call(ctx, caller, heddlev1.ClientServiceClient.GetApplication,
			&heddlev1.GetApplicationRequest{Selector: &heddlev1.GetApplicationRequest_Id{Id: c.Target}})
	case statusByKey:
		app, err = testbed.Call(ctx, caller, heddlev1.ClientServiceClient.GetApplication,
			&heddlev1.GetApplicationRequest{Selector: &heddlev1.GetApplicationRequest_SubmitKey{SubmitKey: c.Key}})
	}
	if err != nil && status.Code(err) != codes.NotFound {
		return answer{}, fmt.Errorf("%v: %w", c, err)
	}
	got, answered := answer{app.GetId(), app.GetState(), response.GetAttached()}, time.Since(u.began)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.history = append(u.history, porcupine.Operation{ClientId: user, Input: c, Output: got, Call: int64(asked), Return: int64(answered)})
	return got, nil
}

func (u *users) checkCapacity(caller testbed.Caller) error {
	listing, err := testbed.Call(u.T.Context(), caller, heddlev1.ClientServiceClient.ListNodes, new(heddlev1.ListNodesRequest))
	for _, node := range listing.GetNodes() {
		if used, capacity := node.GetUsed(), node.GetCapacity(); used.GetMemoryBytes() > capacity.GetMemoryBytes() ||
			used.GetMilliCpus() > capacity.GetMilliCpus() {
			return fmt.Errorf("a node is overfilled: %v", node)
		}
	}
	return err
}

// check is for when the users have stopped.
func (u *users) check() {
	u.Must(u.working.Wait())
	result, info := porcupine.CheckOperationsVerbose(model, u.history, harness.Patience)
	if result != porcupine.Ok {
		page := u.Write(u.Evidence("history.html"), "")
		u.Must(porcupine.VisualizePath(model, info, page))
		u.T.Fatalf("the history is not linearizable (%s): see %s", result, page)
	}
	u.T.Logf("%d calls under %d keys are linearizable", len(u.history), len(model.Partition(u.history)))
}
