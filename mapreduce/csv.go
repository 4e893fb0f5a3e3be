package mapreduce

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/mr/format/csvfile"
	"github.com/heddle/heddle/internal/mr/format/table"
)

// CSVRows reads CSV with a header into structs. Each exported field takes the
// column of its name, or of its `csv:"name"` tag, whatever the case and spacing.
// Other columns are ignored. An empty cell is a nil pointer, or zero if the tag
// ends in ",omitempty". A type of your own needs an UnmarshalText method.
//
// The header is the first row that has all the columns, when cut at commas,
// semicolons, tabs or bars. Empty rows are passed over. A row that does not fit
// the header or the struct is rejected, as by [Task.Reject]. So is one that is
// ambiguous, which [CSVRowsWith] can settle.
func CSVRows[R any]() Input[R] { return CSVRowsWith[R](CSVOptions{}) }

// CSVOptions say what cannot be found from a CSV file.
type CSVOptions struct {
	// Separator is an ASCII character. By default it is found from the header, or
	// is a comma if there is none.
	Separator rune
	// DecimalMark is '.' or ','. Once it is stated, the other of the two, a space or
	// an apostrophe may group the thousands.
	DecimalMark rune
	// Nulls are read as an empty cell is, unless they are quoted text. By default
	// \N is, and so are NULL, NA and the like where the field cannot hold them. In a
	// string, a bare NULL is then ambiguous. {""} says that there are no such markers.
	Nulls []string
	// TimeLayouts are for [time.Parse], and are tried in order before the spellings
	// that start with the year. A time with no zone is in UTC.
	TimeLayouts []string
	// Escape is the ASCII character before a quote or itself within quotes, such as
	// Spark's backslash.
	Escape rune
	// NoHeader says that each row has the struct's fields in order, and no others.
	NoHeader bool
	// KeepEmpty reads back what the [CSV] format writes: a row of empty cells is not
	// passed over, and "" in quotes is an empty string, even for a pointer.
	KeepEmpty bool
}

func (o CSVOptions) check() error {
	if o.DecimalMark != 0 && o.DecimalMark != '.' && o.DecimalMark != ',' {
		return fmt.Errorf("the decimal mark of CSV is '.' or ',', and not %q", o.DecimalMark)
	}
	return csvfile.CheckMarks(o.Separator, o.Escape)
}

// CSVRowsWith is [CSVRows] with options.
func CSVRowsWith[R any](o CSVOptions) Input[R] {
	columns, invalid := table.RowColumns(reflect.TypeFor[R](), "csv")
	for i := range columns {
		_, err := table.Spelling{}.ColumnParser(&columns[i], reflect.ValueOf(make([]R, 1)))
		invalid = cmp.Or(invalid, err)
	}
	invalid = cmp.Or(invalid, o.check())
	return Input[R]{Splittable: true, rules: rules{invalid: invalid}, Read: func(c *Chunk, yield func(R, int64) bool) error {
		if invalid != nil {
			return invalid
		}
		records := make([]R, csvfile.BatchRows(reflect.TypeFor[R]().Size()))
		rows, parsers, err := o.open(c, reflect.ValueOf(records), columns, c.FolderColumns())
		if err == nil {
			err = readCSV(c, rows, parsers, records, yield)
		}
		if rows != nil && rows.SkippedEmpty() && !slices.ContainsFunc(columns, func(c table.Column) bool { return !c.TakesEmpty() }) {
			c.attempt.Warn("CSV rows of empty cells were skipped: set the option KeepEmpty if they are data")
		}
		if err == io.EOF { //nolint:errorlint // Only a bare EOF is a clean end.
			return nil
		}
		return err
	}}
}

// open finds the header, and returns a parser for each column of records.
func (o CSVOptions) open(
	c *Chunk, records reflect.Value, columns []table.Column, constants []table.Constant,
) (*csvfile.Reader, []table.ColumnParser, error) {
	wanted := csvfile.Options{
		Separator: byte(o.Separator), Escape: byte(o.Escape), NoHeader: o.NoHeader, KeepEmpty: o.KeepEmpty,
		StructSize: records.Type().Elem().Size(),
	}
	parsers := make([]table.ColumnParser, len(columns))
	for _, column := range columns {
		wanted.Columns = append(wanted.Columns, column.Name)
		if column.Fill(constants, nil) != nil {
			wanted.Optional = append(wanted.Optional, column.Name)
		}
	}
	rows, err := c.source.CSV(wanted, c.attempt.Warn)
	if err != nil {
		return nil, nil, err
	}
	// Spreadsheets use semicolons in the countries where the comma is the decimal mark.
	semicolons := rows.Separator() == ';'
	spelling := table.Spelling{
		DecimalMark: o.DecimalMark, MayGroupByPoints: semicolons, Nulls: o.Nulls, TimeLayouts: o.TimeLayouts, KeepEmpty: o.KeepEmpty,
	}
	for i := 0; i < len(columns) && err == nil; i++ {
		if rows.Has(i) {
			parsers[i], err = spelling.ColumnParser(&columns[i], records)
			continue
		}
		// A folder's value that does not fit is a fault of the file, and not of each row.
		fill := columns[i].Fill(constants, &table.Spelling{DecimalMark: o.DecimalMark, Nulls: o.Nulls, TimeLayouts: o.TimeLayouts})
		err = fill(records.Index(0))
		parsers[i] = func(_ *table.Cells, faults []error) {
			for row, fault := range faults {
				if fault == nil {
					faults[row] = fill(records.Index(row))
				}
			}
		}
	}
	return rows, parsers, err
}

// readCSV parses a batch of rows column by column, so that each loop has one type.
func readCSV[R any](c *Chunk, rows *csvfile.Reader, parsers []table.ColumnParser, records []R, yield func(R, int64) bool) error {
	c.header = rows.Header()
	for !c.attempt.Stopped() {
		batch, err := rows.Next()
		if err != nil {
			return err
		}
		clear(records[:len(batch.Faults)])
		for i, parse := range parsers {
			parse(batch.Column(i), batch.Faults)
		}
		for i, fault := range batch.Faults {
			text, offset := batch.Row(i)
			c.row = text
			if fault == nil && !yield(records[i], offset) {
				return nil
			} else if fault != nil && !c.attempt.Stopped() {
				c.Reject(text, offset, fault)
			}
		}
	}
	return nil
}

// CSV is the [Format] with a header and then a row for each value, which is a
// struct as for [CSVRows]. Keys are not written. A nil pointer is an empty cell,
// and a pointer to an empty string is "" in quotes.
type CSV[K, V any] struct {
	// Separator is a comma by default.
	Separator rune
}

// Suffix is ".csv".
func (CSV[K, V]) Suffix() string { return ".csv" }

func (f CSV[K, V]) checkWithin(Compression) error {
	w, err := f.NewWriter(io.Discard)
	if err != nil {
		return err
	}
	return w.Close()
}

// NewWriter implements [Format].
func (f CSV[K, V]) NewWriter(w io.Writer) (Writer[K, V], error) {
	if !utf8.ValidRune(f.Separator) || strings.ContainsRune("\"\r\n", f.Separator) {
		return nil, errors.New("the separator of CSV cannot be a quote or a line break")
	}
	writer := new(variableWriter[K, V])
	encoder, err := csvfile.NewEncoder(w, cmp.Or(f.Separator, ','), reflect.ValueOf(&writer.value).Elem())
	if err != nil {
		return nil, err
	}
	writer.encode = encoder.Encode
	return writer, nil
}

// A variableWriter is for an encoder that is bound to a variable, which saves an allocation for each row.
type variableWriter[K, V any] struct {
	value  V
	encode func() error
}

func (w *variableWriter[K, V]) Write(_ K, value V) error {
	w.value = value
	return w.encode()
}

func (*variableWriter[K, V]) Close() error { return nil }
