package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

type applicationsContent struct {
	Search      search
	Queue, User string
	Queues      []string
	Rows        []*heddlev1.Application
	Pager       pager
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
	apps, err := client.Applications(r.Context(), true)
	slices.Reverse(apps)
	c.Rows, c.Pager = pageOf(r, slices.DeleteFunc(apps, func(app *heddlev1.Application) bool {
		return state != 0 && app.GetState() != state || c.User != "" && app.GetUser() != c.User ||
			c.Queue != "" && !strings.HasPrefix(app.GetQueue()+".", c.Queue+".") ||
			!asked.finds(app.GetId(), app.GetName(), app.GetUser(), app.GetQueue(), app.GetFramework())
	}))
	return page{template: "applications", Title: "Applications", Section: "apps", Live: true, Content: c}, err
}
