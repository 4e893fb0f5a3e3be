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
	requests []request
	avoid    []string
	stale    bool
}

// A request is a comparable form of a ContainerRequest.
type request struct {
	id    uint32
	group *hostGroup
	count int
}

// update returns nil if the last demand stands.
func (d *demand) update(requests []request, avoid []string, sizes sizes) *Demand {
	if !d.stale && slices.Equal(requests, d.requests) && slices.Equal(avoid, d.avoid) {
		return nil
	}
	*d = demand{requests: requests, avoid: avoid}
	changed := &Demand{AvoidNodes: avoid}
	for _, r := range requests {
		message := &heddlev1.ContainerRequest{Id: r.id, Resources: sizes.usual, Count: uint32(r.count)}
		if r.id == largerRequest {
			message.Resources = sizes.larger
		}
		if r.group != nil {
			message.PreferredNodes = r.group.hosts
		}
		changed.Requests = append(changed.Requests, message)
	}
	return changed
}

// requests has one container for each attempt that could start.
func (g stageGraph) requests(now time.Duration) []request {
	larger, anywhere := request{id: largerRequest}, request{id: anywhereRequest}
	var located []request
	for _, s := range g {
		retries := s.startableRetries(now)
		for _, t := range slices.Concat(retries, s.speculation.startable(s)) {
			if t.larger {
				larger.count++
			} else {
				anywhere.count++
			}
		}
		left := s.startable(now) - len(retries)
		for _, h := range s.queue.open {
			if left == 0 || len(located) == maxLocatedRequests {
				break
			}
			if n := min(left, len(h.tasks)); len(h.hosts) > 0 {
				located, left = append(located, request{h.request, h, n}), left-n
			}
		}
		// The groups past the limit get their turn as the earlier ones empty.
		if len(located) < maxLocatedRequests {
			anywhere.count += left
		}
	}
	return slices.Concat([]request{larger}, located, []request{anywhere})
}

// subtractSpare takes off the workers that have no task yet, each from the request it
// was granted for if that still stands, or else from the last.
func (p *pool) subtractSpare(requests []request) []request {
	unmatched := 0
	for _, w := range p.all {
		if w.draining || w.state != starting && w.state != idle {
			continue
		}
		if i := slices.IndexFunc(requests, func(x request) bool { return x.id == w.request && x.count > 0 }); i >= 0 {
			requests[i].count--
		} else if !w.larger() {
			unmatched++
		}
	}
	for i, r := range slices.Backward(requests) {
		if r.id != largerRequest {
			n := min(unmatched, r.count)
			r.count, unmatched = r.count-n, unmatched-n
		}
		requests[i].count = min(r.count, maxCount)
	}
	return slices.DeleteFunc(requests, func(r request) bool { return r.count == 0 })
}
