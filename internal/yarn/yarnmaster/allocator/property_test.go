package allocator

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

var hosts = []string{"a", "b", "c"}

// A world has a Java master that changes its mind and loses replies, and a leader that grants from stale demands.
type world struct {
	*fixture
	random *rand.Rand

	// Java wants so many of each kind. A kind is a request id, and its priority is half that.
	// Those of an odd kind must be on host a.
	wanted [6]int32
	held   map[uint64]bool
	tokens map[string]bool

	stale []*heddlev1.ContainerRequest
	live  map[uint64]bool
	last  uint64
}

func TestJavaGetsWhatItWantsAndNothingLeaks(t *testing.T) {
	for seed := range uint64(100) {
		w := &world{
			fixture: registered(t), random: rand.New(rand.NewPCG(seed, 0)),
			held: map[uint64]bool{}, tokens: map[string]bool{}, live: map[uint64]bool{},
		}
		for range 60 {
			w.call(true)
			w.disturb()
		}
		for len(w.demand) > 0 {
			w.grantOn(w.demand[0], "a")
		}
		for _, id := range w.released {
			w.finish(id)
		}
		w.call(false)
		if w.wanted != [6]int32{} || !maps.Equal(w.held, w.live) || len(w.containers) != len(w.live) {
			t.Errorf("Java still wants %v, and holds %v of %v", w.wanted, w.held, w.live)
		}
		if t.Failed() {
			t.Fatalf("with seed %d", seed)
		}
	}
}

func (w *world) disturb() {
	for range w.random.IntN(5) {
		switch live := slices.Sorted(maps.Keys(w.live)); {
		case w.random.IntN(3) == 0:
			w.stale = w.demand
		case w.random.IntN(3) == 0 && len(live) > 0:
			w.finish(live[w.random.IntN(len(live))])
		case len(w.stale) > 0:
			w.grantOn(w.stale[w.random.IntN(len(w.stale))], hosts[w.random.IntN(len(hosts))])
		}
	}
}

func (w *world) grantOn(request *heddlev1.ContainerRequest, host string) {
	w.last++
	w.live[w.last] = true
	w.grant(w.last, request, host)
}

func (w *world) finish(id uint64) {
	if w.live[id] {
		delete(w.live, id)
		w.end(&heddlev1.Exit{ContainerId: id})
	}
}

func (w *world) call(restless bool) {
	request := new(yarnpb.AllocateRequest)
	for kind := range w.wanted {
		if !restless || w.random.IntN(4) > 0 {
			continue
		}
		w.wanted[kind] = w.random.Int32N(4)
		ask := func(name string) *yarnpb.ResourceRequest {
			return at(name, w.wanted[kind], priority(int32(kind/2)), requestID(int64(kind)))
		}
		all := ask("*")
		all.RelaxLocality = new(kind%2 == 0)
		request.Ask = append(request.Ask, ask("a"), all)
	}
	if held := slices.Sorted(maps.Keys(w.held)); restless && len(held) > 0 {
		request.Release = append(request.Release, yarn.ContainerProto(application, 2, held[0]))
	}
	w.update(request)
	if restless {
		w.disturb()
	}
	reply := w.reply()
	w.receive(reply)
	if restless && w.random.IntN(4) == 0 {
		w.disturb()
		if again, err := w.Update(request); again != reply || err != nil {
			w.t.Errorf("a repeated call got %v, %v", again, err)
		}
	}
}

func (w *world) receive(reply *yarnpb.AllocateResponse) {
	for _, token := range reply.GetNmTokens() {
		w.tokens[token.GetNodeId().GetHost()] = true
	}
	for _, c := range reply.GetAllocatedContainers() {
		id, kind, host := uint64(c.GetId().GetId()), c.GetAllocationRequestId(), c.GetNodeId().GetHost()
		if w.held[id] || !w.live[id] || slices.Contains(w.released, id) || !w.tokens[host] ||
			w.wanted[kind] == 0 || int64(c.GetPriority().GetPriority()) != kind/2 || kind%2 == 1 && host != "a" {
			w.t.Errorf("Java wants %v, and has no use for %v", w.wanted, c)
		}
		w.held[id] = true
		w.wanted[kind]--
	}
	for _, exit := range reply.GetCompletedContainerStatuses() {
		id := uint64(exit.GetContainerId().GetId())
		if !w.held[id] || w.live[id] {
			w.t.Errorf("Java does not expect %v", exit)
		}
		delete(w.held, id)
	}
}
