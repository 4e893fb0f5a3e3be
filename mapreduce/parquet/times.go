package parquet

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

const timeAdvice = `a time before 1678 or after 2261 needs a tag such as parquet:"NAME,timestamp(microsecond)"`

// A checker finds a value that would not be written as it is.
type checker func(reflect.Value) error

// timeChecker refuses the times in a field that do not fit in nanoseconds, which
// the library uses by default and lets overflow. It is nil if there can be none.
func timeChecker(field reflect.StructField) checker {
	switch t := field.Type; {
	case t == reflect.TypeFor[time.Time]():
		return nanosecondChecker(field)
	case t.Kind() == reflect.Struct:
		return structChecker(t)
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		field.Type = t.Elem()
		if check := timeChecker(field); check != nil {
			return check.elements
		}
	}
	return nil
}

func nanosecondChecker(field reflect.StructField) checker {
	var options []string
	for _, key := range []string{"parquet", "parquet-element", "parquet-value"} {
		options = append(options, strings.Split(field.Tag.Get(key), ",")[1:]...)
	}
	if slices.ContainsFunc(options, func(option string) bool {
		return option == "date" || strings.HasPrefix(option, "timestamp") && !strings.Contains(option, "nanosecond")
	}) {
		return nil
	}
	zeroIsNull := slices.Contains(options, "optional")
	return func(value reflect.Value) error {
		if t, _ := reflect.TypeAssert[time.Time](value); !time.Unix(0, t.UnixNano()).Equal(t) && (!zeroIsNull || !t.IsZero()) {
			return fmt.Errorf("field %s holds %s: %s", field.Name, t.Format(time.DateOnly), timeAdvice)
		}
		return nil
	}
}

func structChecker(t reflect.Type) checker {
	var checks []checker
	for field := range t.Fields() {
		if !field.IsExported() && !field.Anonymous || field.Tag.Get("parquet") == "-" {
			continue
		}
		if check := timeChecker(field); check != nil {
			checks = append(checks, func(value reflect.Value) error { return check(value.FieldByIndex(field.Index)) })
		}
	}
	if len(checks) == 0 {
		return nil
	}
	return func(value reflect.Value) error {
		for _, check := range checks {
			if err := check(value); err != nil {
				return err
			}
		}
		return nil
	}
}

// elements checks what a pointer, a slice or a map holds.
func (check checker) elements(value reflect.Value) error {
	switch {
	case value.IsNil():
	case value.Kind() == reflect.Pointer:
		return check(value.Elem())
	default:
		for _, element := range value.Seq2() {
			if err := check(element); err != nil {
				return err
			}
		}
	}
	return nil
}
