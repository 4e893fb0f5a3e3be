package job

import (
	"slices"

	"time"

	"github.com/heddle/heddle/api/heddlev1"
)

// The ids of container requests.
const (
	anywhereRequest = iota + 1
	largerRequest
	firstLocatedRequest
)

// These keep a demand small, and unchanged for most of a long stage.
const (
	maxLocatedRequests = 256
	maxCount           = 1000
)

// A Demand is all the containers that a job wants beyond those it has been granted.
type Demand struct {
	Requests   []*heddlev1.ContainerRequest
	AvoidNodes []string
}

// demand remembers what was last sent, so that only changes are.
type demand struct {
	wishes []wish
	avoid  []string
	stale  bool
}

// A wish is a request before it is put into words.
type wish struct {
	request uint32
	home    *home
	count   int
}

// update returns nil if the last demand stands.
func (d *demand) update(wishes []wish, avoid []string, sizes sizes) *Demand {
	if !d.stale && slices.Equal(wishes, d.wishes) && slices.Equal(avoid, d.avoid) {
		return nil
	}
	*d = demand{wishes: wishes, avoid: avoid}
	changed := &Demand{AvoidNodes: avoid}
	for _, w := range wishes {
		request := &heddlev1.ContainerRequest{Id: w.request, Resources: sizes.usual, Count: uint32(w.count)}
		if w.request == largerRequest {
			request.Resources = sizes.larger
		}
		if w.home != nil {
			request.PreferredNodes = w.home.hosts
		}
		changed.Requests = append(changed.Requests, request)
	}
	return changed
}

// wishes has one container for each attempt that could start.
func (g stageGraph) wishes(now time.Duration) []wish {
	larger, anywhere := wish{request: largerRequest}, wish{request: anywhereRequest}
	var located []wish
	for _, s := range g {
		retries := s.startableRetries(now)
		for _, t := range slices.Concat(retries, s.speculation.twinnable(s)) {
			if t.larger {
				larger.count++
			} else {
				anywhere.count++
			}
		}
		rest := s.startable(now) - len(retries)
		for _, h := range s.queue.open {
			if rest == 0 || len(located) == maxLocatedRequests {
				break
			}
			if n := min(rest, len(h.tasks)); len(h.hosts) > 0 {
				located, rest = append(located, wish{h.request, h, n}), rest-n
			}
		}
		// The homes past the limit get their turn as the earlier ones empty.
		if len(located) < maxLocatedRequests {
			anywhere.count += rest
		}
	}
	return slices.Concat([]wish{larger}, located, []wish{anywhere})
}

// lessSpare takes off the workers that have no task yet, each from the request it
// was granted for if that still stands, or else from the last.
func (p *pool) lessSpare(wishes []wish) []wish {
	unmatched := 0
	for _, w := range p.all {
		if w.retiring || w.state != starting && w.state != idle {
			continue
		}
		if i := slices.IndexFunc(wishes, func(x wish) bool { return x.request == w.request && x.count > 0 }); i >= 0 {
			wishes[i].count--
		} else if !w.larger() {
			unmatched++
		}
	}
	for i, w := range slices.Backward(wishes) {
		if w.request != largerRequest {
			n := min(unmatched, w.count)
			w.count, unmatched = w.count-n, unmatched-n
		}
		wishes[i].count = min(w.count, maxCount)
	}
	return slices.DeleteFunc(wishes, func(w wish) bool { return w.count == 0 })
}
