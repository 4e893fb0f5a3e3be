package queuefile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "queues")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const example = `queues:
  - name: research
    guarantee: 60%
    ceiling: 90%
    weight: 2
    maxRunning: 20
    grace: 0s
    submitters: [ada, "*"]
    admins: [grace]
    queues:
      - name: vision
        guarantee: 12.5%
        order: fifo
        userCeiling: 30%
        userMaxRunning: 2
  - name: default
`

func TestFileReadsBackHoweverItWasSaved(t *testing.T) {
	for _, text := range []string{
		example, strings.NewReplacer(": 20", `: "20"`, ": 2\n", ": '2'\n").Replace(example), "\ufeff" + strings.ReplaceAll(example, "\n", "\r\n"),
	} {
		specs, err := Load(saved(t, text))
		if err != nil {
			t.Fatal(err)
		}
		if vision := specs[1]; vision.GetName() != "research.vision" || vision.GetGuarantee() != 0.125 {
			t.Errorf("the second queue is %v", vision)
		}
		var written strings.Builder
		if err := Write(&written, specs); err != nil || written.String() != example {
			t.Errorf("%v\n%s", err, cmp.Diff(example, written.String()))
		}
	}
}

func TestMistakesInAFileAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"queues: [{name: a, guarantee: 50}]":   `line 1: "50" is not a percentage`,
		"queues: [{name: a, ceiling: 0%}]":     "queue a has a limit or weight of zero",
		"queues: [{name: a, maximum: 5%}]":     `unknown field "maximum"`,
		"queues: [{name: a, submitters: []}]":  "queue a has an empty list of submitters",
		"queues: [{name: a.b}]":                "has a dot",
		"queues: [{name: a}, null]":            "entry 2 of queues has no name",
		"queues: [{name: a, grace: 15}]":       `expected a duration such as 30s, but found "15"`,
		"queues: {name: a}":                    "mapping was used where sequence is expected",
		"queues: [a]":                          "string was used where mapping is expected",
		"- name: a":                            "sequence was used where mapping is expected",
		"queues: [{name: a, weight: heavy}]":   `expected a number, but found "heavy"`,
		"queues: [{name: a, maxRunning: -1}]":  `expected a whole number from 0 up, but found "-1"`,
		"queues: [{name: a, maxRunning: 2.7}]": `line 1: expected a whole number from 0 up, but found "2.7"`,
	} {
		if _, err := Load(saved(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func capacityScheduler(t *testing.T, properties string) string {
	t.Helper()
	var xml strings.Builder
	for property := range strings.FieldsSeq(properties) {
		name, value, _ := strings.Cut(property, "=")
		fmt.Fprintf(&xml, "<property><name>%sroot.%s</name><value>%s</value></property>\n", capacityPrefix, name, value)
	}
	return saved(t, "<configuration>"+xml.String()+"</configuration>")
}

func TestImportRestatesSharesOfTheParent(t *testing.T) {
	specs, leftOut, err := Import(
		capacityScheduler(t, `queues=eng,default default.capacity=20 default.maximum-capacity=-1 default.user-limit-factor=2
		eng.capacity=80 eng.maximum-capacity=90 eng.queues=web,ml eng.acl_submit_applications=ada eng.max-parallel-apps=7
		eng.web.capacity=1w eng.web.maximum-capacity=50 eng.ml.capacity=3w eng.ml.ordering-policy=fair`))
	if err != nil {
		t.Fatal(err)
	}
	const want = `queues:
  - name: eng
    guarantee: 80%
    ceiling: 90%
    weight: 80
    maxRunning: 7
    queues:
      - name: web
        guarantee: 20%
        ceiling: 45%
        weight: 1
        order: fifo
      - name: ml
        guarantee: 60%
        weight: 3
        order: fair
  - name: default
    guarantee: 20%
    weight: 20
    order: fifo
    userCeiling: 40%
`
	var written strings.Builder
	if err := Write(&written, specs); err != nil || written.String() != want {
		t.Errorf("%v\n%s", err, cmp.Diff(want, written.String()))
	}
	if !slices.Equal(leftOut, []string{capacityPrefix + "root.eng.acl_submit_applications"}) {
		t.Errorf("left out: %v", leftOut)
	}
}

func TestImportRefusesWhatItCannotRestate(t *testing.T) {
	for properties, want := range map[string]string{
		"":                                       "root.queues is not set",
		"queues=a":                               "root.a.capacity is not set",
		"queues=a,a a.capacity=50":               "listed twice",
		"queues=a a.capacity=half":               `root.a.capacity is "half"`,
		"queues=a a.capacity=[memory=1024]":      "restate it as a percentage",
		"queues=a,b a.capacity=50 b.capacity=1w": "both weights and other capacities",
		"queues=a,b a.capacity=50 b.capacity=40": "add up to 90, not 100",
	} {
		if _, _, err := Import(capacityScheduler(t, properties)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", properties, err, want)
		}
	}
}

func TestImportKeepsAClosedQueueClosed(t *testing.T) {
	const space = "&#32;"
	specs, leftOut, err := Import(capacityScheduler(t, `queues=eng,open,staff,shut acl_submit_applications=`+space+`
		eng.capacity=25 eng.acl_submit_applications=ada,grace eng.queues=ml eng.ml.capacity=100 eng.ml.acl_submit_applications=alan,ada
		open.capacity=25 open.acl_submit_applications=* staff.capacity=25 staff.acl_submit_applications=`+space+`staff shut.capacity=25`))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"eng.ml": "ada alan grace", "staff": "nobody", "shut": "nobody"}
	for _, spec := range specs {
		if got := strings.Join(spec.GetSubmitters(), " "); got != want[spec.GetName()] {
			t.Errorf("the submitters of %s are %q", spec.GetName(), got)
		}
	}
	if !slices.Contains(leftOut, capacityPrefix+"root.staff.acl_submit_applications") ||
		slices.Contains(leftOut, capacityPrefix+"root.eng.acl_submit_applications") {
		t.Errorf("left out: %v", leftOut)
	}
}
