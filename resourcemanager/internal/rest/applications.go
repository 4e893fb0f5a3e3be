package rest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

// maxListed bounds the answer, which has no pages, to the newest matches.
const maxListed = 10_000

func applications(r *http.Request, client *gateway.Client) (any, error) {
	bounds := map[string]int64{
		"limit": math.MaxInt64, "startedTimeBegin": 0, "startedTimeEnd": math.MaxInt64, "finishedTimeBegin": 0, "finishedTimeEnd": math.MaxInt64,
	}
	for name := range bounds {
		if text := r.URL.Query().Get(name); text != "" {
			n, err := strconv.ParseInt(text, 10, 64)
			bounds[name] = n
			if err != nil || n < 0 {
				return nil, status.Errorf(codes.InvalidArgument, "%s is %q, but must be a whole number", name, text)
			}
		}
	}
	if bounds["limit"] == 0 {
		return nil, status.Error(codes.InvalidArgument, "limit must be above zero")
	}
	for _, state := range slices.Concat(listed(r, "states"), listed(r, "state")) {
		if !slices.Contains(yarnterms.ApplicationStates, strings.ToUpper(state)) {
			return nil, status.Errorf(codes.InvalidArgument, "there is no state %q; the states are %s",
				state, strings.Join(yarnterms.ApplicationStates, ", "))
		}
	}
	query := r.URL.Query()
	is := func(name string, values ...string) bool {
		return query.Get(name) == "" || slices.Contains(values, query.Get(name))
	}
	within := func(name string, t int64) bool { return bounds[name+"Begin"] <= t && t <= bounds[name+"End"] }
	list := []object{}
	for app, err := range client.Newest(r.Context(), roughFilter(r, bounds)) {
		if err != nil {
			return nil, err
		}
		state := yarnterms.ApplicationState(app)
		if wants(r, "states", state) && wants(r, "state", state) && wants(r, "finalStatus", yarnterms.FinalStatus(app)) &&
			is("queue", app.GetQueue(), "root."+app.GetQueue()) && is("name", app.GetName()) &&
			within("startedTime", millis(app.GetSubmitted())) && within("finishedTime", millis(app.GetEnded())) {
			list = append(list, describeApplication(r, app))
		}
		if int64(len(list)) == min(bounds["limit"], maxListed) {
			break
		}
	}
	slices.Reverse(list)
	return object{"apps": object{"app": list}}, nil
}

// shownStates has what [yarnterms.ApplicationState] may make of each state. A MapReduce job that has failed is still shown as
// running for the moment that it takes to clean up. That is left out, or a search for running ones would read the history.
var shownStates = map[heddlev1.ApplicationState][]string{
	heddlev1.ApplicationState_APPLICATION_STATE_PENDING:   {"ACCEPTED"},
	heddlev1.ApplicationState_APPLICATION_STATE_RUNNING:   {"ACCEPTED", "RUNNING", "FINISHED"},
	heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED: {"FINISHED"},
	heddlev1.ApplicationState_APPLICATION_STATE_FAILED:    {"FINISHED", "FAILED"},
	heddlev1.ApplicationState_APPLICATION_STATE_KILLED:    {"FINISHED", "KILLED"},
}

// roughFilter passes all that the query does, and spares the leader most of the history. It is exact for users, types and tags.
func roughFilter(r *http.Request, bounds map[string]int64) *heddlev1.ApplicationFilter {
	query := r.URL.Query()
	filter := &heddlev1.ApplicationFilter{
		User: query.Get("user"), Name: query.Get("name"), Frameworks: listed(r, "applicationTypes"), Tags: listed(r, "applicationTags"),
		Since: timestamppb.New(time.UnixMilli(max(bounds["startedTimeBegin"], bounds["finishedTimeBegin"]))),
	}
	if end := bounds["startedTimeEnd"]; end < time.Now().UnixMilli() {
		filter.Until = timestamppb.New(time.UnixMilli(end + 1))
	}
	if queue := query.Get("queue"); !strings.HasPrefix(queue, "root.") { // With that, it may be either of two.
		filter.Queue = queue
	}
	// No application is in this state, so a query that allows no other matches nothing.
	filter.States = []heddlev1.ApplicationState{heddlev1.ApplicationState_APPLICATION_STATE_UNSPECIFIED}
	for state, shown := range shownStates {
		if slices.ContainsFunc(shown, func(name string) bool { return wants(r, "states", name) && wants(r, "state", name) }) {
			filter.States = append(filter.States, state)
		}
	}
	return filter
}

func application(r *http.Request, client *gateway.Client) (any, error) {
	app, err := client.Application(r.Context(), r.PathValue("id"))
	return object{"app": describeApplication(r, app)}, err
}

func pageOf(r *http.Request, app *heddlev1.Application) string {
	if r.TLS == nil {
		return "http://" + r.Host + "/apps/" + app.GetId()
	}
	return "https://" + r.Host + "/apps/" + app.GetId()
}

func describeApplication(r *http.Request, app *heddlev1.Application) object {
	end, progress, tracking := time.Now().UnixMilli(), 0.0, "ApplicationMaster"
	if share := app.GetSummary().GetProgress(); share > 0 {
		progress = 100 * min(share, 1)
	}
	if app.GetEnded() != nil {
		end, progress, tracking = millis(app.GetEnded()), 100, "History"
	}
	usage := app.GetUsage()
	memorySeconds, vcoreSeconds := int64(usage.GetMemoryByteMillis()/1e3/(1<<20)), int64(usage.GetCpuMicros()/1e6)
	// YARN repeats the key, and its clients expect that and not a list.
	resourceSeconds := fmt.Appendf(nil,
		`{"entry":{"key":"yarn.io/gpu","value":"%d"},"entry":{"key":"memory-mb","value":"%d"},"entry":{"key":"vcores","value":"%d"}}`,
		int64(usage.GetGpuMillis()/1e3), memorySeconds, vcoreSeconds)
	endpoint := app.GetSummary().GetEndpoint()
	described := object{
		"memorySeconds": memorySeconds, "vcoreSeconds": vcoreSeconds, "resourceSecondsMap": json.RawMessage(resourceSeconds),
		"id": app.GetId(), "user": app.GetUser(), "name": app.GetName(), "queue": app.GetQueue(), "priority": app.GetPriority(),
		"state": yarnterms.ApplicationState(app), "finalStatus": yarnterms.FinalStatus(app),
		"progress": progress, "diagnostics": cmp.Or(app.GetDiagnostics(), app.GetWaiting()),
		"applicationType": app.GetFramework(), "applicationTags": strings.Join(app.GetTags(), ","),
		"trackingUrl": cmp.Or(endpoint.GetUrl(), pageOf(r, app)), "amContainerLogs": pageOf(r, app) + "/logs",
		"startedTime": millis(app.GetSubmitted()), "launchTime": millis(app.GetStarted()), "finishedTime": millis(app.GetEnded()),
		"elapsedTime": end - millis(app.GetSubmitted()), "trackingUI": tracking, "unmanagedApplication": false,
		"allocatedMB": megabytes(app.GetHeld()), "allocatedVCores": cores(app.GetHeld()), "runningContainers": app.GetContainers(),
		"resourceInfo": object{"resourceUsagesByPartition": []object{{"partitionName": "", "used": resourceInfo(app.GetHeld())}}},
	}
	if app.GetEnded() == nil && endpoint.GetHost() != "" && endpoint.GetPort() != 0 {
		described["amRPCAddress"] = net.JoinHostPort(endpoint.GetHost(), fmt.Sprint(endpoint.GetPort()))
	}
	return described
}

// attempts gives a node that the cluster has since forgotten by its name.
func attempts(r *http.Request, client *gateway.Client) (any, error) {
	app, err := client.Application(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	known, err := client.Nodes(r.Context())
	byName := map[string]*heddlev1.Node{}
	for _, n := range known {
		byName[n.GetRef().GetName()] = n
	}
	list := []object{}
	for _, master := range app.GetMasters() {
		host, container := byName[master.GetNode()], yarnterms.ContainerID(app.GetId(), 1, master.GetContainerId())
		if app.GetFront() == yarnterms.Front { // Its framework has the attempt's own number in the id.
			container = yarnterms.ContainerID(app.GetId(), master.GetNumber(), master.GetContainerId())
		}
		list = append(list, object{
			"id": master.GetNumber(), "appAttemptId": yarnterms.AttemptID(app.GetId(), master.GetNumber()),
			"startTime": millis(master.GetStarted()), "finishedTime": millis(master.GetEnded()), "diagnosticsInfo": master.GetEnding(),
			"containerId": container,
			"nodeId":      cmp.Or(host.GetRef().GetAddress(), master.GetNode()), "nodeHttpAddress": endpoint(host).Host,
			"logsLink": fmt.Sprintf("%s/logs?container=%d", pageOf(r, app), master.GetContainerId()),
		})
	}
	return object{"appAttempts": object{"appAttempt": list}}, err
}

func state(r *http.Request, client *gateway.Client) (any, error) {
	app, err := client.Application(r.Context(), r.PathValue("id"))
	return object{"state": yarnterms.ApplicationState(app)}, err
}

func kill(r *http.Request, client *gateway.Client) (any, error) {
	var wish struct{ State string }
	if err := json.NewDecoder(io.LimitReader(r.Body, 1<<10)).Decode(&wish); err != nil || wish.State != "KILLED" {
		return nil, status.Error(codes.InvalidArgument, `the body must be {"state":"KILLED"}`)
	}
	app, err := client.KillApplication(r.Context(), &heddlev1.KillApplicationRequest{Id: r.PathValue("id")})
	answer := object{"state": yarnterms.ApplicationState(app)}
	if app.GetCleaningUp() {
		return accepted(answer), err
	}
	return answer, err
}
