package parquetfile

import "github.com/heddle/heddle/internal/mr/format/table"

// A shredder adds the entries of a source's next value to their columns. The first in
// each column has that repetition level.
type shredder func(repeated byte) error

func (w *Writer) openFields(rows table.Source) {
	// The shredders point into columns, so it must never move.
	w.rows, w.columns = rows, make([]columnWriter, 0, len(w.leaves))
	for i := range rows.Type().Fields {
		first, source := len(w.columns), rows.Open(i)
		shred := w.shredder(source, 0, 0)
		w.fields = append(w.fields, shred)
		if direct := table.DirectOf(source); direct.Text != nil || direct.Wide != nil || direct.Narrow != nil || direct.Time != nil {
			w.batch.fields = append(w.batch.fields, batchedField{direct, source.Type(), &w.columns[first]})
		} else {
			w.unbatched = append(w.unbatched, shred)
		}
	}
}

func (w *Writer) shredRow() error {
	fields := w.unbatched
	if size, ok := w.batch.add(); ok {
		w.pageBytes += size
	} else {
		w.batch.flush()
		fields = w.fields
	}
	if len(fields) == 0 {
		return nil
	}
	if _, err := w.rows.Next(); err != nil {
		return err
	}
	for _, shred := range fields {
		if err := shred(0); err != nil {
			return err
		}
	}
	return nil
}

// shredder is for a source whose parent is there at the definition level outer, and
// which is in depth lists.
func (w *Writer) shredder(source table.Source, outer, depth byte) shredder {
	t, first, defined := source.Type(), len(w.columns), outer
	if t.Nullable {
		defined++
	}
	var inner []shredder
	switch t.Kind {
	case table.Struct:
		for i := range t.Fields {
			inner = append(inner, w.shredder(source.Open(i), defined, depth))
		}
	case table.List, table.Map:
		inner = []shredder{w.elements(source, defined, depth)}
	default:
		return w.scalar(source, outer, defined)
	}
	end := len(w.columns)
	return func(repeated byte) error {
		if value, err := source.Next(); err != nil {
			return err
		} else if value == nil {
			w.addNulls(first, end, repeated, outer)
			return nil
		}
		for _, shred := range inner {
			if err := shred(repeated); err != nil {
				return err
			}
		}
		return nil
	}
}

func (w *Writer) scalar(source table.Source, outer, defined byte) shredder {
	w.columns = append(w.columns, newColumnWriter(w.leaves[len(w.columns)], source))
	column := &w.columns[len(w.columns)-1]
	return func(repeated byte) error {
		switch value, err := source.Next(); {
		case err != nil:
			return err
		case value == nil:
			column.addLevels(repeated, outer)
			w.pageBytes += entryBytes
		default:
			column.addLevels(repeated, defined)
			w.pageBytes += column.addValue(value)
		}
		return nil
	}
}

// elements shreds a list or a map that is not null.
func (w *Writer) elements(source table.Source, defined, depth byte) shredder {
	first := len(w.columns)
	element := w.shredder(source.Open(0), defined+1, depth+1)
	end := len(w.columns)
	return func(repeated byte) error {
		for empty := true; ; empty, repeated = false, depth+1 {
			if more, err := source.More(); !more {
				if empty {
					w.addNulls(first, end, repeated, defined)
				}
				return err
			}
			if err := element(repeated); err != nil {
				return err
			}
		}
	}
}

func (w *Writer) addNulls(first, end int, repeated, defined byte) {
	for i := first; i < end; i++ {
		w.columns[i].addLevels(repeated, defined)
	}
	w.pageBytes += entryBytes * (end - first)
}
