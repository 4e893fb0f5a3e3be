package rest

import (
	"net/http/httptest"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/appfilter"
)

func TestAnApplicationIsFoundByWhatItShows(t *testing.T) {
	const page, ended = `summary {endpoint {host: "::1" port: 2 url: "http://own"}}`, `ended {seconds: 1}`
	for text, want := range map[string][4]string{
		`state: APPLICATION_STATE_RUNNING`:         {"ACCEPTED", "UNDEFINED", "http://example.com/apps/a"},
		`state: APPLICATION_STATE_RUNNING ` + page: {"RUNNING", "UNDEFINED", "http://own", "[::1]:2"},
		`state: APPLICATION_STATE_FAILED ` + ended: {"FAILED", "FAILED", "http://example.com/apps/a"},

		`state: APPLICATION_STATE_RUNNING decision {verdict: VERDICT_COMMIT record: "r"}`: {"FINISHED", "SUCCEEDED", "http://example.com/apps/a"},
		`state: APPLICATION_STATE_FAILED decision {record: "r"} ` + page + ended:          {"FINISHED", "FAILED", "http://own"},
	} {
		app := new(heddlev1.Application)
		if err := prototext.Unmarshal([]byte(`id: "a" front: "yarn" framework: "SPARK" tags: ["etl", "night"] `+text), app); err != nil {
			t.Fatal(err)
		}
		shown := describeApplication(httptest.NewRequest("GET", "/", nil), app)
		var got [4]string
		for i, key := range []string{"state", "finalStatus", "trackingUrl", "amRPCAddress"} {
			got[i], _ = shown[key].(string)
		}
		if got != want || shown["applicationTags"] != "etl,night" {
			t.Errorf("%s is shown as %q, with the tags %q", text, got, shown["applicationTags"])
		}
		for query, found := range map[string]bool{
			"states=" + want[0]: true, "applicationTypes=flink,+spark": true, "applicationTags=Night": true,
			"states=NEW": false, "applicationTypes=flink": false, "applicationTags=day": false,
		} {
			filter := roughFilter(httptest.NewRequest("GET", "/?"+query, nil), map[string]int64{"startedTimeEnd": 1})
			if (appfilter.Filter{ApplicationFilter: filter}).Matches(app) != found {
				t.Errorf("%s: %s does not give %t", text, query, found)
			}
		}
	}
}
