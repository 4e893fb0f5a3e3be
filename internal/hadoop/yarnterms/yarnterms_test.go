package yarnterms

import (
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestStatesFollowTheFrameworksMaster(t *testing.T) {
	const (
		running    = ` state: APPLICATION_STATE_RUNNING`
		registered = ` front: "yarn" summary {endpoint {}}`
		committed  = registered + ` decision {verdict: VERDICT_COMMIT record: "r"}`
		aborted    = registered + ` decision {verdict: VERDICT_ABORT record: "r"} ended {seconds: 1}`
		ended      = registered + ` decision {verdict: VERDICT_COMMIT record: "ENDED"}`
		failed     = ` state: APPLICATION_STATE_FAILED`
		mapReduce  = ` framework: "MAPREDUCE"`
	)
	for text, want := range map[string]string{
		running:                                             "RUNNING UNDEFINED",
		running + ` front: "yarn"`:                          "ACCEPTED UNDEFINED",
		running + registered:                                "RUNNING UNDEFINED",
		running + committed:                                 "FINISHED SUCCEEDED",
		running + committed + mapReduce:                     "RUNNING UNDEFINED",
		failed + aborted + ` cleaning_up: true`:             "FINISHED FAILED",
		failed + aborted + ` cleaning_up: true` + mapReduce: "RUNNING UNDEFINED",
		failed + aborted + mapReduce:                        "FINISHED FAILED",
		running + ended:                                     "FINISHED ENDED",
		`state: APPLICATION_STATE_SUCCEEDED ended {seconds: 1}` + ended: "FINISHED ENDED",
		failed + registered:                         "FAILED FAILED",
		`state: APPLICATION_STATE_KILLED` + aborted: "FINISHED KILLED",
	} {
		app := new(heddlev1.Application)
		if err := prototext.Unmarshal([]byte(text), app); err != nil {
			t.Fatal(err)
		}
		if got := ApplicationState(app) + " " + FinalStatus(app); got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
}
