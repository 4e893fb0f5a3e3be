// Package rest serves the part of YARN's REST API that tools use to watch and
// kill applications, and tells Prometheus where the nodes are.
package rest

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

// An object is JSON in a shape that is YARN's to define.
type object = map[string]any

// accepted is the answer to a request that is still being carried out.
type accepted object

// Register adds the API to routes.
func Register(routes *http.ServeMux, toLeader *gateway.Gateway) {
	for pattern, answer := range map[string]func(*http.Request, *gateway.Client) (any, error){
		"GET /ws/v1/cluster":                       info,
		"GET /ws/v1/cluster/info":                  info,
		"GET /ws/v1/cluster/metrics":               metrics,
		"GET /ws/v1/cluster/scheduler":             scheduler,
		"GET /ws/v1/cluster/nodes":                 nodes,
		"GET /ws/v1/cluster/nodes/{id}":            node,
		"GET /ws/v1/cluster/apps":                  applications,
		"GET /ws/v1/cluster/apps/{id}":             application,
		"GET /ws/v1/cluster/apps/{id}/appattempts": attempts,
		"GET /ws/v1/cluster/apps/{id}/state":       state,
		"PUT /ws/v1/cluster/apps/{id}/state":       kill,
		"GET /prometheus/nodes":                    targets,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), gateway.Timeout)
			defer cancel()
			var body any
			client, err := toLeader.Admit(ctx, gateway.TokenOf(r))
			if err == nil {
				body, err = answer(r.WithContext(ctx), client)
			}
			reply(w, r, body, err)
		})
	}
}

func reply(w http.ResponseWriter, r *http.Request, body any, err error) {
	code := http.StatusOK
	if err != nil {
		code = gateway.HTTPStatus(err)
		body = object{"RemoteException": object{
			"exception": strings.ReplaceAll(http.StatusText(code), " ", "") + "Exception", "message": status.Convert(err).Message(),
		}}
	} else if _, underway := body.(accepted); underway {
		code = http.StatusAccepted
		w.Header().Set("Location", r.URL.EscapedPath())
	}
	if code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="the password is what heddle token prints"`)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The caller has left.
}

// listed returns the items of a parameter that may be repeated, or have commas.
func listed(r *http.Request, parameter string) []string {
	items := strings.FieldsFunc(strings.Join(r.URL.Query()[parameter], ","), func(c rune) bool { return c == ',' })
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// wants reports whether a parameter is absent, or lists value in any case.
func wants(r *http.Request, parameter, value string) bool {
	items := listed(r, parameter)
	return len(items) == 0 || slices.ContainsFunc(items, func(item string) bool { return strings.EqualFold(item, value) })
}

func megabytes(r *heddlev1.Resources) int64 { return r.GetMemoryBytes() >> 20 }

// cores rounds up, since YARN has no fractions of one.
func cores(r *heddlev1.Resources) int64 { return (r.GetMilliCpus() + 999) / 1000 }

// resourceInfo is YARN's form for an amount, and the only one that has room for GPUs.
func resourceInfo(r *heddlev1.Resources) object {
	information := func(name, unit string, value int64) object {
		return object{"name": name, "units": unit, "value": value, "resourceType": "COUNTABLE"}
	}
	return object{"memory": megabytes(r), "vCores": cores(r), "resourceInformations": object{"resourceInformation": []object{
		information("memory-mb", "Mi", megabytes(r)), information("vcores", "", cores(r)), information("yarn.io/gpu", "", r.GetGpus()),
	}}}
}

func millis(t *timestamppb.Timestamp) int64 { return t.AsTime().UnixMilli() }
