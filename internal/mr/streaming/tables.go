package streaming

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/heddle/heddle/internal/mr/format/avrofile"
	"github.com/heddle/heddle/internal/mr/format/csvfile"
	"github.com/heddle/heddle/internal/mr/format/hive"
	"github.com/heddle/heddle/internal/mr/format/parquetfile"
	"github.com/heddle/heddle/internal/mr/format/table"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
	"github.com/heddle/heddle/internal/mr/task"
)

// readTable emits each row as a key, which is a JSON object, with no value.
func (r *reader) readTable(source *input.Source, emit emitFunc) error {
	yield := func(object []byte) error {
		r.records++
		return emit(object, nil)
	}
	start, end := source.Bounds()
	switch {
	case r.Records == spec.CSVRows:
		if err := r.readCSV(source, yield); err != io.EOF { //nolint:errorlint // Only a bare EOF is a clean end.
			return err
		}
		return nil
	case source.Compressed():
		return table.ErrCompressed
	case r.Records == spec.AvroRows:
		rows, err := avrofile.NewReader(source, start, end)
		if err != nil {
			return err
		}
		defer rows.Close()
		return readJSON(rows, source, yield)
	}
	rows, err := parquetfile.NewReader(source, start, end)
	if err != nil {
		return err
	}
	return readJSON(rows, source, yield)
}

func readJSON(rows table.Rows, source *input.Source, yield func(object []byte) error) error {
	yield, err := withFolders(source, rows.Type().Names(), yield)
	if err != nil {
		return err
	}
	return table.ReadJSON(rows, yield)
}

// withFolders ends each object with a string or a null for the key=value folders that the file has no column for.
func withFolders(source *input.Source, names []string, yield func(object []byte) error) (func(object []byte) error, error) {
	var members []byte
	for _, column := range hive.Columns(source.Path().Name()) {
		if i, tie := table.Find(names, column.Name); i >= 0 || tie != nil {
			continue
		}
		if !utf8.ValidString(column.Name) || !utf8.ValidString(column.Text) {
			return nil, table.Invalidf("the folder of %q is not UTF-8, so JSON cannot hold it", column.Name)
		}
		members, _ = jsontext.AppendQuote(append(members, ','), column.Name)
		if column.Null {
			members = append(members, ":null"...)
		} else {
			members, _ = jsontext.AppendQuote(append(members, ':'), column.Text)
		}
	}
	if len(members) == 0 {
		return yield, nil
	}
	if len(names) == 0 {
		members = members[len(","):]
	}
	var whole []byte
	return func(object []byte) error {
		whole = append(append(append(whole[:0], object[:len(object)-len("}")]...), members...), '}')
		return yield(whole)
	}, nil
}

// readCSV gives every cell as a string, since a guess at its type could change it.
func (r *reader) readCSV(source *input.Source, yield func(object []byte) error) error {
	rows, err := source.CSV(r.CSV, r.attempt.Warn)
	if err != nil {
		return err
	}
	if yield, err = withFolders(source, rows.Names(), yield); err != nil {
		return err
	}
	var object []byte
	for !r.attempt.Stopped() {
		batch, err := rows.Next()
		if err != nil {
			return err
		}
		for i := 0; i < len(batch.Faults) && !r.attempt.Stopped(); i++ {
			if fault := batch.Faults[i]; fault != nil {
				text, offset := batch.Row(i)
				r.attempt.Reject(task.BadRecord{
					File: source.Path().String(), Offset: offset, Cause: fault.Error(), Record: string(text), Header: rows.Header(),
				})
				continue
			}
			object = appendCSVObject(object[:0], rows.Names(), batch, i, r.CSVNull)
			if err := yield(object); err != nil {
				return err
			}
		}
	}
	return r.attempt.Err()
}

// appendCSVObject takes names and cells that are UTF-8, so quoting them cannot fail.
func appendCSVObject(dst []byte, names []string, batch *csvfile.Batch, row int, null string) []byte {
	dst = append(dst, '{')
	for i, name := range names {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst, _ = jsontext.AppendQuote(dst, name)
		dst = append(dst, ':')
		if cells := batch.Column(i); string(cells.At(row)) == null && !cells.Spans[row].Quoted {
			dst = append(dst, "null"...)
		} else {
			dst, _ = jsontext.AppendQuote(dst, cells.At(row))
		}
	}
	return append(dst, '}')
}

func (p *part) openParquet() error {
	rows, err := table.NewJSONSource(p.Schema)
	if err != nil {
		return err
	}
	file, err := p.create(p.name + ".parquet")
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, batchSize)
	w, err := parquetfile.NewWriter(buffered, rows)
	if err != nil {
		return err
	}
	var line []byte
	p.closers, p.add = []func() error{w.Close, buffered.Flush}, func(key, value []byte) error {
		// The object is the whole line, even if that was cut at a separator, or else follows a key.
		object := value
		if len(value) == 0 {
			object = key
		} else if bytes.HasPrefix(key, []byte("{")) {
			line = append(append(append(line[:0], key...), p.cutAt...), value...)
			object = line
		}
		object = bytes.TrimSpace(object)
		if len(object) == 0 {
			return nil
		}
		err := rows.Set(object)
		if err != nil {
			err = task.Permanent(err)
		} else {
			err = w.Write()
		}
		if err != nil {
			return fmt.Errorf("writing the line %.200q as Parquet: %w", object, err)
		}
		return nil
	}
	return nil
}
