package csvfile

import (
	"io"
	"reflect"
	"slices"
	"time"

	"github.com/jszwec/csvutil"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// An Encoder writes what one struct variable holds as rows, for one goroutine.
type Encoder struct {
	row     reflect.Value
	times   *table.Replacer
	library *csvutil.Encoder
}

// NewEncoder writes the header for a variable.
func NewEncoder(w io.Writer, separator rune, row reflect.Value) (*Encoder, error) {
	columns, err := table.RowColumns(row.Type(), "csv")
	if err != nil {
		return nil, err
	}
	names, err := csvutil.Header(row.Addr().Interface(), "csv")
	if err != nil {
		return nil, err
	}
	// The library gives nil and empty text alike, so the writer asks the field.
	byCell := make([]int, len(names))
	for i, name := range names {
		byCell[i] = slices.IndexFunc(columns, func(c table.Column) bool { return c.Name == name })
	}
	isText := func(cell int) bool { return byCell[cell] >= 0 && columns[byCell[cell]].PointsToText(row) }
	library := csvutil.NewEncoder(&Writer{W: w, Separator: separator, IsText: isText})
	library.WithMarshalers(marshalers())
	return &Encoder{row, table.NewCSVTimeReplacer(row.Type()), library}, library.EncodeHeader(row.Addr().Interface())
}

// Encode writes the variable's present value.
func (e *Encoder) Encode() error {
	row, err := e.times.Apply(e.row)
	if err != nil {
		return err
	}
	return e.library.Encode(row.Addr().Interface())
}

// marshalers keep the library from writing a million as 1E+06 and bytes in base64, and
// from allocating for each time. It copies each result at once, so they share a buffer.
func marshalers() *csvutil.Marshalers {
	buffer := make([]byte, 0, 64)
	return csvutil.NewMarshalers(
		csvutil.MarshalFunc(func(n float64) ([]byte, error) { return table.AppendFloat(buffer, n, 64), nil }),
		csvutil.MarshalFunc(func(n float32) ([]byte, error) { return table.AppendFloat(buffer, float64(n), 32), nil }),
		csvutil.MarshalFunc(func(text []byte) ([]byte, error) { return text, nil }),
		csvutil.MarshalFunc(func(at *time.Time) ([]byte, error) {
			if at == nil {
				return nil, nil
			}
			text, err := at.AppendText(buffer)
			if err != nil {
				return nil, &csvutil.MarshalerError{Type: reflect.TypeFor[time.Time](), MarshalerType: "MarshalText", Err: err}
			}
			return text, nil
		}),
	)
}
