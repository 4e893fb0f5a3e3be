package allocator

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
)

// anywhere is the place whose count is the number of containers wanted.
const anywhere = "*"

// An askKey is what a Java master files its counts under.
type askKey struct {
	priority  int32
	requestID int64
	// size is as it was written. Two sizes that round to the same are counted apart.
	size resource.Amount
}

// An ask is all that a Java master has said about one key.
type ask struct {
	askKey
	// id is that of its request in the demand.
	id uint32
	// rounded is the size to grant.
	rounded resource.Amount
	// places are hosts, racks and anywhere.
	places map[string]place
	// taken counts, by place, the grants that the Java master has yet to hear of.
	taken map[string]int
}

type place struct {
	count int
	// narrow is YARN's relaxLocality=false: only the places within this one will do.
	narrow bool
}

// left is how many more containers are wanted at a place.
func (a *ask) left(name string) int { return max(a.places[name].count-a.taken[name], 0) }

// wants reports whether any node of a place will do.
func (a *ask) wants(name string) bool { return a.left(name) > 0 && !a.places[name].narrow }

// take counts a grant on a node that is in these places, if the ask has a use for it.
func (a *ask) take(places []string) bool {
	if a.left(anywhere) == 0 || !slices.ContainsFunc(places, a.wants) {
		return false
	}
	for _, name := range places {
		if a.left(name) > 0 {
			a.taken[name]++
		}
	}
	return true
}

// request is nil if no container would do.
func (a *ask) request() *heddlev1.ContainerRequest {
	if a.left(anywhere) == 0 {
		return nil
	}
	request := &heddlev1.ContainerRequest{
		Id: a.id, Resources: a.rounded.Proto(), Count: uint32(a.left(anywhere)), Strict: a.places[anywhere].narrow,
		// In YARN the lesser goes first, and in Heddle the greater.
		Priority: -max(a.priority, -math.MaxInt32),
	}
	for _, name := range slices.Sorted(maps.Keys(a.places)) {
		switch {
		case name == anywhere || !a.wants(name):
		case isHost(name):
			request.PreferredNodes = append(request.PreferredNodes, name)
		default:
			request.PreferredRacks = append(request.PreferredRacks, name)
		}
	}
	if !request.Strict && len(request.PreferredNodes) > 0 {
		// These racks are the hosts', as Java's settings have them. The scheduler knows better.
		request.PreferredRacks = nil
	}
	if request.Strict && len(request.PreferredNodes)+len(request.PreferredRacks) == 0 {
		return nil
	}
	return request
}

// asks is a table of asks. An id is never used again, so a late grant cannot be taken for another ask's.
type asks struct {
	byKey  map[askKey]*ask
	byID   map[uint32]*ask
	lastID uint32
}

func newAsks() asks { return asks{byKey: map[askKey]*ask{}, byID: map[uint32]*ask{}} }

// set replaces the count of one place.
func (t *asks) set(key askKey, rounded resource.Amount, name string, p place) {
	a := t.byKey[key]
	if a == nil {
		t.lastID++
		a = &ask{askKey: key, id: t.lastID, rounded: rounded, places: map[string]place{}, taken: map[string]int{}}
		t.byKey[key], t.byID[a.id] = a, a
	}
	a.places[name] = p
}

// lower takes the grants off the counts for good, and forgets whatever is at zero.
func (t *asks) lower() {
	for _, a := range t.byID {
		for name, p := range a.places {
			p.count = a.left(name)
			a.places[name] = p
		}
		clear(a.taken)
		maps.DeleteFunc(a.places, func(_ string, p place) bool { return p.count == 0 })
		if len(a.places) == 0 {
			delete(t.byKey, a.askKey)
			delete(t.byID, a.id)
		}
	}
}

// maxPlaces keeps a demand well within the size of a message.
const maxPlaces = 20_000

// requests returns the most urgent requests that one demand can hold. The rest follow as those are granted.
func (t *asks) requests() (requests []*heddlev1.ContainerRequest) {
	// The leader counts a size twice if it is both in strict requests and in others.
	type size struct {
		resource.Amount
		strict bool
	}
	sizes, places := map[size]bool{}, 0
	for _, a := range slices.SortedFunc(maps.Values(t.byID), func(a, b *ask) int {
		return cmp.Or(cmp.Compare(a.priority, b.priority), cmp.Compare(a.id, b.id))
	}) {
		if len(requests) == heddlev1.MaxRequests || places >= maxPlaces {
			break
		}
		request := a.request()
		if s := (size{a.rounded, request.GetStrict()}); request != nil && (sizes[s] || len(sizes) < heddlev1.MaxRequestSizes) {
			requests, sizes[s] = append(requests, request), true
			places += len(request.GetPreferredNodes()) + len(request.GetPreferredRacks())
		}
	}
	return requests
}
