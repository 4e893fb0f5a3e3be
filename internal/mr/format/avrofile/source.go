package avrofile

import (
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// A source is the [table.Source] of a part of the record that the library decoded.
type source struct {
	*node
	// tagged says that each union's value is in a map, under the name of its type.
	tagged bool
	fetch  func() any

	current any
	// index is that of a list's element, or of a map's key in keys.
	index int
	keys  []string
	value table.Value
}

func (s *source) Type() *table.Type { return s.typ }

func (s *source) Open(i int) table.Source {
	child := &source{node: s.children[i], tagged: s.tagged}
	switch s.typ.Kind {
	case table.List:
		child.fetch = func() any { return s.current.([]any)[s.index] }
	case table.Map:
		entry := map[string]any{}
		child.fetch = func() any {
			entry["key"], entry["value"] = s.keys[s.index], s.current.(map[string]any)[s.keys[s.index]]
			return entry
		}
	default:
		child.fetch = func() any { return s.current.(map[string]any)[child.key] }
	}
	return child
}

func (s *source) Next() (*table.Value, error) {
	s.current = s.fetch()
	if s.current == nil {
		return nil, nil
	}
	if s.tagged && s.nullOrOne {
		for _, only := range s.current.(map[string]any) {
			s.current = only
		}
	}
	s.index = -1
	switch v := s.current.(type) {
	case bool:
		s.value.Int = 0
		if v {
			s.value.Int = 1
		}
	case int32:
		s.value.Int = int64(v)
	case int64:
		s.value.Int = v
	case float32:
		s.value.Float = float64(v)
	case float64:
		s.value.Float = v
	case string:
		s.value.Text = v
	case []byte:
		if s.typ.Kind == table.Decimal {
			s.value.SetDecimalBytes(v)
		} else {
			s.value.Text = string(v)
		}
	case []any:
	case map[string]any:
		if s.typ.Kind == table.Map {
			s.keys = slices.Sorted(maps.Keys(v))
		}
	default:
		return nil, table.Invalidf("column %q: a value of %s was decoded as %T", s.typ.Name, s.typ, v)
	}
	if s.check != nil {
		return &s.value, s.check(&s.value)
	}
	return &s.value, nil
}

func (s *source) More() (bool, error) {
	s.index++
	if elements, ok := s.current.([]any); ok {
		return s.index < len(elements), nil
	}
	return s.index < len(s.keys), nil
}
