package web

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

// historyTimeout leaves a page the time to do without a store that does not answer.
const historyTimeout = gateway.Timeout * 2 / 3

type applicationsContent struct {
	Search      search
	Queue, User string
	Queues      []string
	Rows        []*heddlev1.Application
	// Newest and Older are links to other pages of the list, if there are any.
	Newest, Older string
	// HistoryProblem says why only the applications in memory are listed.
	HistoryProblem string
}

func applications(r *http.Request, client *gateway.Client) (page, error) {
	asked, state, err := searchOf[heddlev1.ApplicationState](r)
	if err != nil {
		return page{}, err
	}
	c := applicationsContent{Search: asked, Queue: r.FormValue("queue"), User: strings.TrimSpace(r.FormValue("user"))}
	known, err := client.ListQueues(r.Context(), &heddlev1.ListQueuesRequest{})
	if err != nil {
		return page{}, err
	}
	for _, queue := range known.GetQueues() {
		c.Queues = append(c.Queues, queue.GetSpec().GetName())
	}
	if c.Queue != "" && !slices.Contains(c.Queues, c.Queue) { // Ended applications outlast their queue.
		c.Queues = append(c.Queues, c.Queue)
	}
	filter := &heddlev1.ApplicationFilter{User: c.User, Queue: c.Queue, Words: strings.Fields(asked.Text)}
	if state != 0 {
		filter.States = []heddlev1.ApplicationState{state}
	}
	from := r.FormValue("from")
	var next string
	searching, cancel := context.WithTimeout(r.Context(), historyTimeout)
	defer cancel()
	c.Rows, next, err = newest(searching, client, filter, from, true)
	switch {
	case status.Code(err) == codes.Internal:
		c.HistoryProblem = status.Convert(err).Message()
	case err != nil && (searching.Err() != nil || status.Code(err) == codes.DeadlineExceeded):
		c.HistoryProblem = "the search of the cluster store took more than " + historyTimeout.String()
	}
	if c.HistoryProblem != "" { // What is under way must stay in view while the store fails.
		c.Rows, next, err = newest(r.Context(), client, filter, from, false)
	}
	if from != "" {
		c.Newest = linkWith(r, "from", "")
	}
	if next != "" {
		c.Older = linkWith(r, "from", next)
	}
	return page{template: "applications", Title: "Applications", Section: "apps", Live: true, Content: c}, err
}

// newest fills one page of the list from a token on, and returns the token of the next.
func newest(
	ctx context.Context, client *gateway.Client, filter *heddlev1.ApplicationFilter, token string, history bool,
) (rows []*heddlev1.Application, next string, _ error) {
	for {
		found, err := client.Search(ctx, &heddlev1.ListApplicationsRequest{
			IncludeEnded: true, IncludeHistory: history, Filter: filter, NewestFirst: true, PageToken: token, PageSize: uint32(pageSize - len(rows)),
		})
		rows, token = append(rows, found.GetApplications()...), found.GetNextPageToken()
		if err != nil || token == "" || len(rows) >= pageSize {
			return rows, token, err
		}
	}
}
