package spec

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/mr/format/csvfile"
	"github.com/heddle/heddle/internal/mr/format/table"
)

const (
	outputSchema = "heddle.output.schema"
	csvPrefix    = "heddle.input.csv."
)

// IsTable reports whether each record is a row, as a JSON object.
func (r Records) IsTable() bool { return r == ParquetRows || r == AvroRows || r == CSVRows }

func (in *Input) readCSV(r *reader) {
	mark := func(name string) rune {
		text := r.text(csvPrefix+name, "")
		// A tab or Hive's separator is hard to type, so \t and \x01 stand for them.
		if unescaped, err := strconv.Unquote(`"` + text + `"`); err == nil {
			text = unescaped
		}
		if utf8.RuneCountInString(text) > 1 {
			r.refusef("%s%s=%q: want one character", csvPrefix, name, text)
		}
		return []rune(text + "\x00")[0]
	}
	separator, escape := mark("separator"), mark("escape")
	if err := csvfile.CheckMarks(separator, escape); err != nil {
		r.refusef("%v", err)
	}
	in.CSV = csvfile.Options{Separator: byte(separator), Escape: byte(escape), PropertyPrefix: csvPrefix}
	if names := r.text(csvPrefix+"header", ""); names != "" {
		in.CSV.HeaderHas = strings.Split(names, ",")
	}
	in.CSVNull = r.text(csvPrefix+"null", `\N`)
}

func readSchema(r *reader) *table.Type {
	text := r.text(outputSchema, "")
	if strings.TrimSpace(text) == "" {
		r.refusef("Parquet output needs a schema, as in -D %s='id bigint, name string', or a stage's schema", outputSchema)
		return nil
	}
	schema, err := table.ParseSchema(text)
	if err != nil {
		r.refusef("%s: %v", outputSchema, err)
	}
	return schema
}
