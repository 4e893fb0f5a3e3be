package mapreduce_test

import (
	"database/sql"
	"encoding/json"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

func converts(t *testing.T, program mapreduce.Program, in files, want string) {
	t.Helper()
	equal(t, strings.Join(mapreducetest.Run(t, program, in).Lines(), "\n"), want)
}

func TestOneColumnFillsOneField(t *testing.T) {
	type row struct {
		Key string `csv:"_id"`
		ID  string
	}
	converts(t, csvToJSON[row](), files{"a": "id,_id\n1,2\n"}, `{"Key":"2","ID":"1"}`)
	refused(t, csvToJSON[row](), files{"a": "id,x\n1,2\n"}, nil, `"_id"`)
	refused(t, csvToJSON[row](), files{"a": "_id,x\n1,2\n"}, nil, `"ID"`)
}

func TestFoldersAreReadAsCells(t *testing.T) {
	type row struct {
		Country *string
		N       *int
		Date    time.Time
	}
	options := mapreduce.CSVOptions{Nulls: []string{"NULL"}, TimeLayouts: []string{"02.01.2006"}}
	job := convert(mapreduce.CSVRowsWith[row](options), mapreduce.JSON[nothing, row]{})
	const want = `{"Country":null,"N":null,"Date":"2026-01-31T00:00:00Z"}`
	converts(t, job, files{"t/country=NULL/date=31.01.2026/a": "n,x\n,1\n"}, want)
	converts(t, job, files{"t/country=NULL/n=/date=2026-01/a": "date\n2026-01-31\n"}, want)
	refused(t, job, files{"t/date=2026-01/a": "n,country\n1,NZ\n"}, []string{"--max-bad-records=9"}, "2026-01")
}

type nullInt struct{ sql.NullInt64 }

func (n *nullInt) UnmarshalJSON(text []byte) error {
	n.Valid = string(text) != "null"
	return json.Unmarshal(text, &n.Int64)
}

func jsonToJSON[R any]() mapreduce.Job[nothing, R] {
	return convert(mapreduce.JSONLines[R](), mapreduce.JSON[nothing, R]{})
}

func TestANullReachesATypeThatCanHoldIt(t *testing.T) {
	in := files{"a": `{"n":null}`}
	converts(t, jsonToJSON[struct{ N nullInt }](), in, `{"N":{"Int64":0,"Valid":false}}`)
	refused(t, jsonToJSON[struct{ N time.Time }](), in, nil, "it is null")
	refused(t, jsonToJSON[struct{ N big.Int }](), in, nil, "it is null")
}

func TestJSONOutputRefusesTextThatIsNotUTF8(t *testing.T) {
	var out strings.Builder
	w, err := mapreduce.JSON[nothing, map[string][]string]{}.NewWriter(&out)
	must(t, err)
	must(t, w.Write(nothing{}, map[string][]string{"a": {"\ufffd"}}))
	for _, bad := range []map[string][]string{{"a": {"Zo\xeb"}}, {"\xff": nil}} {
		if w.Write(nothing{}, bad) == nil {
			t.Errorf("%q was written: %s", bad, &out)
		}
	}
}
