package web

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/logformat"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

const (
	// A page shows the ends of logs: more of one container's than of each of many.
	tailOfOne, tailOfMany = 256 << 10, 8 << 10
	maxLogs               = 40
)

type logsContent struct {
	App       *heddlev1.Application
	Container uint64
	Logs      []*logTail
	More      bool
	Unreached []*heddlev1.LogChunk
}

type logTail struct {
	logformat.ID
	Node    string
	Skipped int64
	data    []byte
}

func (t *logTail) Text() string { return strings.ToValidUTF8(string(t.data), "\uFFFD") }

func logs(r *http.Request, client *gateway.Client) (page, error) {
	app, err := client.Application(r.Context(), r.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	c, limit := logsContent{App: app}, tailOfMany
	c.Container, _ = strconv.ParseUint(r.FormValue("container"), 10, 64)
	if c.Container != 0 { // Anything else is all.
		limit = tailOfOne
	}
	tail := new(logTail)
	for chunk, err := range client.Logs(r.Context(),
		&heddlev1.ReadLogsRequest{ApplicationId: app.GetId(), ContainerId: c.Container, TailBytes: int64(limit), Files: true}) {
		if err != nil {
			return page{}, err
		}
		if chunk.GetUnreached() {
			c.Unreached = append(c.Unreached, chunk)
			continue
		}
		if id := logformat.IDOf(chunk); id != tail.ID {
			c.More = len(c.Logs) == maxLogs
			if c.More {
				break
			}
			tail = &logTail{ID: id, Node: chunk.GetNode()}
			c.Logs = append(c.Logs, tail)
		}
		if chunk.GetGap() {
			tail.data, tail.Skipped = nil, chunk.GetOffset()
			continue
		}
		tail.data = append(tail.data, chunk.GetData()...)
		excess := max(len(tail.data)-limit, 0)
		tail.data, tail.Skipped = tail.data[excess:], tail.Skipped+int64(excess)
	}
	return page{
		template: "logs", Title: "Logs of " + app.GetId(), Section: "apps", Live: underway(app) || app.GetCleaningUp(), Content: c,
	}, nil
}
