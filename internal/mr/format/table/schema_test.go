package table

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseSchema(t *testing.T) {
	for text, want := range map[string]string{
		"a INT, `b c`: array<map<date, decimal(5)>>": "struct<a:int32,b c:array<map<date,decimal(5,0)>>>",
		"größe struct<t:timestamp_ntz(ns), u time>":  "struct<größe:struct<t:timestamp_ntz(ns),u:time(us)>>",
		"a int,":                "ends where it needs a name",
		"a int b int":           `has "b" where it needs a comma`,
		"a int, a int":          "a name that is new",
		"a decimal(2,3)":        "that follow the point",
		"a array<int":           `ends where it needs ">"`,
		"a timestamp(s)":        "ms, us or ns",
		"a map<array<int>,int>": "needs a type",

		"a " + strings.Repeat("array<", 100): "less deeply nested",
	} {
		schema, err := ParseSchema(text)
		got := fmt.Sprint(err)
		if err == nil {
			got = schema.String()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
