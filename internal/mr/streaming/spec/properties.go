package spec

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Properties are Hadoop settings under their current names.
type Properties map[string]string

// Set stores a value given under an old or a current name.
func (p Properties) Set(name, value string) { p[currentName(strings.TrimSpace(name))] = value }

// SetAll stores values, so that a current name wins over its old one.
func (p Properties) SetAll(values map[string]string) {
	for name, value := range values {
		if _, both := values[currentName(name)]; !both || name == currentName(name) {
			p.Set(name, value)
		}
	}
}

func currentName(name string) string {
	for _, r := range renamed {
		if r.old == name {
			return r.current
		}
	}
	return name
}

// Get returns a value with each ${name} of another property expanded. Commands
// are left as they are, since there it belongs to the user's shell.
func (p Properties) Get(name string) string {
	const maxExpansions = 20 // Hadoop's limit; it also ends a cycle
	value := p[name]
	if strings.HasSuffix(name, ".streamprocessor") {
		return value
	}
	for range maxExpansions {
		before, rest, opened := strings.Cut(value, "${")
		inner, after, closed := strings.Cut(rest, "}")
		replacement, known := p[currentName(inner)]
		if !opened || !closed || !known {
			break
		}
		value = before + replacement + after
	}
	return value
}

// Environment returns the properties as variables, under their old names too.
func (p Properties) Environment(truncateAt int) (env []string) {
	const maxEntry = 128<<10 - 1 // Linux starts no program that is given a longer one
	export := func(variable, name string) {
		value := p.Get(name)
		if truncateAt >= 0 {
			value = value[:min(len(value), truncateAt)]
		}
		if entry := strings.Map(underscore, variable) + "=" + value; len(entry) <= maxEntry && !strings.Contains(entry, "\x00") {
			env = append(env, entry)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p)) {
		export(name, name)
	}
	for _, r := range renamed {
		if _, set := p[r.current]; set {
			export(r.old, r.current)
		}
	}
	return env
}

func underscore(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
		return r
	}
	return '_'
}

// A reader takes typed values from properties. It refuses bad ones, and notes
// which names were asked for, so that the rest can be reported as having no
// effect.
type reader struct {
	props Properties
	asked map[string]bool
	*Findings
	// lenient takes a number that is out of range for none.
	lenient bool
}

// leniently returns a reader for settings of which Hadoop takes any number, or
// which cannot change a job's result.
func (r *reader) leniently() *reader {
	derived := *r
	derived.lenient = true
	return &derived
}

// has takes an empty value for none, since Hadoop loses those on the way to a task.
func (r *reader) has(name string) bool {
	r.asked[name] = true
	return r.props[name] != ""
}

// isEmpty reports whether a property was given an empty value.
func (r *reader) isEmpty(name string) bool {
	value, given := r.props[name]
	return given && value == ""
}

func (r *reader) text(name, otherwise string) string {
	if !r.has(name) {
		return otherwise
	}
	return r.props.Get(name)
}

func (r *reader) word(name, otherwise string) string {
	return strings.TrimSpace(r.text(name, otherwise))
}

func (r *reader) separator(name string) []byte {
	separator := r.text(name, "\t")
	if separator == `\t` {
		r.warnf(`%s is a backslash and a t, not a tab: escapes are not expanded`, name)
	} else if r.isEmpty(name) {
		r.warnf("%s is empty, which means a tab, as in Hadoop; %s=false drops the tab at the end of a line", name, TrailingSeparator)
	}
	return []byte(separator)
}

// boolean takes any other word for the default, as Hadoop does, but not in
// Heddle's own settings.
func (r *reader) boolean(name string, otherwise bool) bool {
	switch word := strings.ToLower(r.word(name, strconv.FormatBool(otherwise))); {
	case word == "true" || word == "false":
		return word == "true"
	case strings.HasPrefix(name, "heddle."):
		r.refusef("%s=%q: want true or false", name, word)
	default:
		r.warnf("%s=%q is neither true nor false, so it is %t", name, word, otherwise)
	}
	return otherwise
}

func (r *reader) long(name string, otherwise, least, most int64) int64 {
	if !r.has(name) {
		return otherwise
	}
	word := r.word(name, "")
	n, err := strconv.ParseInt(word, 10, 64)
	if digits, isHex := strings.CutPrefix(strings.ToLower(word), "0x"); isHex {
		n, err = strconv.ParseInt(digits, 16, 64)
	}
	switch {
	case err == nil && n >= least && n <= most:
		return n
	case err == nil && r.lenient:
		r.warnf("%s=%d is not from %d to %d, and has no effect", name, n, least, most)
	default:
		r.refusef("%s=%q: want a whole number from %d to %d", name, word, least, most)
	}
	return otherwise
}

func (r *reader) integer(name string, otherwise, least int) int {
	return int(r.long(name, int64(otherwise), int64(least), math.MaxInt32))
}

func (r *reader) fraction(name string, otherwise float64) float64 {
	if !r.has(name) {
		return otherwise
	}
	// Java allows a suffix for the type.
	if x, err := strconv.ParseFloat(strings.TrimRight(r.word(name, ""), "fFdD"), 64); err == nil && !math.IsNaN(x) {
		return min(max(x, 0), 1)
	}
	r.refusef("%s=%q: want a number from 0 to 1", name, r.word(name, ""))
	return otherwise
}

// class returns which of the known Hadoop classes a property names, with or
// without a package; the first is the default.
func (r *reader) class(name, what string, known ...string) string {
	class := r.word(name, known[0])
	if short := hadoopClass(class); slices.Contains(known, short) {
		return short
	}
	r.refusef("the %s %q is a Java class that Heddle has no equal for; it has %s", what, class, strings.Join(known, ", "))
	return known[0]
}

// hadoopClass strips the package from a class of Hadoop's own.
func hadoopClass(class string) string {
	if strings.HasPrefix(class, "org.apache.hadoop.") {
		return class[strings.LastIndexByte(class, '.')+1:]
	}
	return class
}

// unread returns the names that look like settings and were never asked for.
// Others are the user's own, for the commands to read.
func (r *reader) unread() (names []string) {
	readElsewhere := regexp.MustCompile(`^(heddle\.faults\..+|fs\.(defaultFS|permissions\.umask-mode)|` +
		`dfs\.(replication|block\.?size|nameservices|ha\.namenodes\..+|namenode\.\w+-address.*|client\.use\.datanode\.hostname)|` +
		`fs\.s3a\.(bucket\..+\.)?(endpoint(\.region)?|(access|secret)\.key|session\.token|path\.style\.access|` +
		`connection\.ssl\.enabled|aws\.credentials\.provider))$`)
	for _, name := range slices.Sorted(maps.Keys(r.props)) {
		family, _, _ := strings.Cut(name, ".")
		switch {
		case r.asked[name], readElsewhere.MatchString(name):
		case family == "heddle":
			r.refusef("unknown setting %q", name)
		case slices.Contains([]string{"dfs", "fs", "hadoop", "io", "ipc", "mapred", "mapreduce", "stream", "yarn"}, family):
			names = append(names, name)
		}
	}
	return names
}
