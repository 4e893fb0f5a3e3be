package web

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const pageSize = 50

// yarnStates are YARN's names for states that have other names here.
var yarnStates = map[string]string{
	"new": "pending", "submitted": "pending", "accepted": "pending", "finished": "succeeded",
	"decommissioning": "draining", "decommissioned": "drained",
}

// A search is what the controls above a list show.
type search struct {
	Text   string
	State  string
	States []string
}

// searchOf gives the state zero if a request asks for none.
func searchOf[State interface {
	protoreflect.Enum
	~int32
}](r *http.Request) (s search, state State, _ error) {
	s.Text, s.State = r.FormValue("q"), strings.ToLower(r.FormValue("state"))
	if name, ok := yarnStates[s.State]; ok {
		s.State = name
	}
	for i := 1; i < state.Descriptor().Values().Len(); i++ {
		known := State(state.Descriptor().Values().Get(i).Number())
		s.States = append(s.States, stateName(known))
		if stateName(known) == s.State {
			state = known
		}
	}
	if s.State != "" && state == 0 {
		return s, 0, status.Errorf(codes.InvalidArgument, "%.80q is no state: the states are %s.", s.State, strings.Join(s.States, ", "))
	}
	return s, state, nil
}

// finds reports whether the fields have every word of the search.
func (s search) finds(fields ...string) bool {
	text := strings.ToLower(strings.Join(fields, " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(s.Text)), func(word string) bool { return !strings.Contains(text, word) })
}

// A pager says which part of a list is shown.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// pageOf cuts out the rows that a request asks for.
func pageOf[Row any](r *http.Request, rows []Row) ([]Row, pager) {
	pages := max((len(rows)+pageSize-1)/pageSize, 1)
	number, _ := strconv.Atoi(r.FormValue("page")) // Anything else is the first.
	number = min(max(number, 1), pages)
	link := func(number int) string {
		if number < 1 || number > pages {
			return ""
		}
		return linkWith(r, "page", strconv.Itoa(number))
	}
	p := pager{(number-1)*pageSize + 1, min(number*pageSize, len(rows)), len(rows), link(number - 1), link(number + 1)}
	return rows[p.First-1 : p.Last], p
}

// linkWith leads to the page of r with one parameter changed.
func linkWith(r *http.Request, name, value string) string {
	query := r.URL.Query()
	query.Set(name, value)
	return "?" + query.Encode()
}
