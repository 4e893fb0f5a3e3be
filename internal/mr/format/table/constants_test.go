package table

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestAConstantFillsAFieldThatTheFileLacks(t *testing.T) {
	type row struct {
		ID     int
		Day    time.Time
		Region *string
	}
	decode := func(text string, constants ...Constant) (got row, _ error) {
		d, err := NewJSONDecoder(reflect.ValueOf(&got).Elem(), constants)
		if err != nil {
			return got, err
		}
		err = d.Decode([]byte(text))
		return got, err
	}
	got, err := decode(`{"id":1}`,
		Constant{Name: "id", Text: "2"}, Constant{Name: "day", Text: "2026-01-31"}, Constant{Name: "region", Null: true})
	if want := (row{ID: 1, Day: time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)}); got != want || err != nil {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	for _, bad := range []Constant{{Name: "day", Text: "monday"}, {Name: "day", Null: true}} {
		if _, err := decode(`{"id":1}`, bad); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), `column "Day"`) {
			t.Errorf("%v gave %v", bad, err)
		}
	}
}
