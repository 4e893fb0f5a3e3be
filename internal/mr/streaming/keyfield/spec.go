// Package keyfield partitions and orders keys by their fields, with the results
// of Hadoop's KeyFieldBasedPartitioner and KeyFieldBasedComparator.
package keyfield

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Fields is a list of ranges of a key, as given by options like "-k2,2nr -k1,1".
type Fields struct {
	separator []byte
	specs     []spec
	// Ignored are the words of the options that mean nothing.
	Ignored []string
}

// A spec is one -k option.
type spec struct {
	start, end position
	flags
}

// A position counts fields, and bytes within the field, from 1. As an end, field
// 0 is the end of the key and byte 0 the end of the field.
type position struct{ field, char int }

type flags struct{ numeric, reverse bool }

func parseFlags(letters string) flags {
	return flags{numeric: strings.Contains(letters, "n"), reverse: strings.Contains(letters, "r")}
}

// Parse reads sort-style options for keys whose fields end at separator. As in
// Hadoop, only a malformed -k is an error.
func Parse(options, separator string) (*Fields, error) {
	if separator == "" {
		return nil, errors.New("the key's field separator is empty")
	}
	f := &Fields{separator: []byte(separator)}
	var global []byte
	for words := strings.Fields(options); len(words) > 0; words = words[1:] {
		word := words[0]
		if word == "-k" && len(words) > 1 {
			words = words[1:]
			word += words[0]
		}
		switch letters := strings.TrimPrefix(word, "-"); {
		case strings.HasPrefix(word, "-k") && word != "-k":
			s, ok := parseSpec(word)
			if !ok {
				return nil, fmt.Errorf("bad key %q: write -kF[.C][n][r][,F[.C][n][r]], counting from 1", word)
			}
			f.specs = append(f.specs, s)
		case letters != word && letters != "" && strings.Trim(letters, "nr") == "":
			global = append(global, letters...)
		default:
			f.Ignored = append(f.Ignored, word)
		}
	}
	if len(f.specs) == 0 && options != "" {
		f.specs = []spec{{start: position{1, 1}}}
	}
	for i := range f.specs {
		if f.specs[i].flags == (flags{}) {
			f.specs[i].flags = parseFlags(string(global))
		}
	}
	return f, nil
}

func parseSpec(word string) (s spec, ok bool) {
	const place = `(\d{1,9})(?:\.(\d{1,9}))?([nr]*)`
	m := regexp.MustCompile(`^-k` + place + `(?:,` + place + `)?$`).FindStringSubmatch(word)
	if m == nil {
		return s, false
	}
	number := func(digits string, absent int) int {
		if n, err := strconv.Atoi(digits); err == nil {
			return n
		}
		return absent
	}
	s.start = position{max(1, number(m[1], 1)), number(m[2], 1)} // Hadoop takes field 0 for the first
	s.end = position{number(m[4], 0), number(m[5], 0)}
	s.flags = parseFlags(m[3] + m[6])
	return s, s.start.char > 0
}

// IsEmpty reports whether no option was given.
func (f *Fields) IsEmpty() bool { return len(f.specs) == 0 }

// cut returns the bytes of key that s covers; ok is false if the key ends before
// they start.
func (f *Fields) cut(key []byte, s spec) (covered []byte, ok bool) {
	start, _, ok := f.field(key, s.start.field)
	start += s.start.char - 1
	if !ok || start >= len(key) {
		return nil, false
	}
	end := len(key)
	if s.end.field > 0 {
		if offset, length, ok := f.field(key, s.end.field); ok && s.end.char > 0 {
			end = min(end, offset+s.end.char)
		} else if ok {
			end = min(end, offset+length)
		}
	}
	return key[start:max(start, end)], true
}

// field returns the offset and length of the nth field. Hadoop resumes its
// search one byte into a separator but counts the whole of it, so with a longer
// separator later fields drift. The same drift here gives the same part files.
func (f *Fields) field(key []byte, n int) (offset, length int, ok bool) {
	for {
		length = bytes.Index(key, f.separator)
		if length < 0 {
			return offset, len(key), n == 1
		}
		n--
		if n == 0 {
			return offset, length, true
		}
		offset, key = offset+length+len(f.separator), key[length+1:]
	}
}
