package web

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

const pageSize = 50

// A listing is one page of the rows that match a search.
type listing[Row any] struct {
	Rows               []Row
	Search             string
	State              string
	States             []string
	First, Last, Total int
	Previous, Next     string
}

// list keeps the rows that have the state, and every word, that a request asks for.
func list[Row any, State protoreflect.Enum](r *http.Request, rows []Row, describe func(Row) (State, []string)) listing[Row] {
	l := listing[Row]{Search: r.FormValue("q"), State: r.FormValue("state")}
	var none State
	for i := 1; i < none.Descriptor().Values().Len(); i++ {
		l.States = append(l.States, stateName(none.Type().New(none.Descriptor().Values().Get(i).Number())))
	}
	words := strings.Fields(strings.ToLower(l.Search))
	rows = slices.DeleteFunc(rows, func(row Row) bool {
		state, fields := describe(row)
		text := strings.ToLower(strings.Join(fields, " "))
		return l.State != "" && stateName(state) != l.State ||
			slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
	pages := max((len(rows)+pageSize-1)/pageSize, 1)
	number, _ := strconv.Atoi(r.FormValue("page")) // Anything else is the first.
	number = min(max(number, 1), pages)
	link := func(number int) string {
		if number < 1 || number > pages {
			return ""
		}
		return "?" + url.Values{"q": {l.Search}, "state": {l.State}, "page": {strconv.Itoa(number)}}.Encode()
	}
	l.First, l.Last, l.Total = (number-1)*pageSize+1, min(number*pageSize, len(rows)), len(rows)
	l.Rows, l.Previous, l.Next = rows[l.First-1:l.Last], link(number-1), link(number+1)
	return l
}
