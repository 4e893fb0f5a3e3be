// Package spec decides what a Hadoop Streaming command line asks for. It does
// no I/O: arguments become properties, and properties become a [Spec], together
// with warnings and refusals.
package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Args is a parsed command line.
type Args struct {
	Inputs []string
	Output string
	// ConfFiles name XML files, over which Properties prevail.
	ConfFiles []string
	// Properties hold the -D settings, and the options that stand for one.
	Properties Properties
	// Env holds the -cmdenv entries.
	Env             []string
	Files, Archives []string
	Background      bool
	Verbose         bool
	Help            bool
	Findings

	// fixed holds what options set; it wins over -D, wherever that comes.
	fixed Properties
	// localFiles are the -file arguments.
	localFiles []string
	// given holds the options that count only once and have been seen.
	given map[string]bool
}

// Findings are what the user should hear before a job starts.
type Findings struct {
	Warnings []string
	// Refusals are requests that would change the result and cannot be met.
	Refusals []string
}

func (f *Findings) warnf(format string, args ...any) {
	f.Warnings = append(f.Warnings, fmt.Sprintf(format, args...))
}

func (f *Findings) refusef(format string, args ...any) {
	f.Refusals = append(f.Refusals, fmt.Sprintf(format, args...))
}

// An option applies one of its values.
type option struct {
	arity arity
	apply func(value string)
}

type arity int

const (
	noValue arity = iota
	oneValue
	// firstValue takes one word, and a repeat of the option has no effect.
	firstValue
	// manyValues takes words up to the next one that starts with a dash.
	manyValues
)

func (a *Args) options() map[string]option {
	fix := func(name string) option { return option{firstValue, func(v string) { a.fixed[name] = v }} }
	add := func(n arity, list *[]string) option { return option{n, func(v string) { *list = append(*list, v) }} }
	addList := func(n arity, list *[]string) option {
		return option{n, func(v string) { *list = append(*list, splitList(v)...) }}
	}
	raise := func(flag *bool) option { return option{noValue, func(string) { *flag = true }} }
	ignore := func(name string) option {
		return option{oneValue, func(string) { a.warnf("%s has no effect", name) }}
	}
	return map[string]option{
		"input": add(manyValues, &a.Inputs), "output": {firstValue, func(v string) { a.Output = v }},
		"mapper": fix(mapperCommand), "combiner": fix(combinerCommand), "reducer": fix(reducerCommand),
		"inputformat": fix(inputFormatClass), "outputformat": fix(outputFormatClass),
		"partitioner": fix(partitionerClass), "numReduceTasks": fix(Reducers),
		"inputreader": fix(recordReaderClass), "fs": {firstValue, a.setFS}, "dfs": {firstValue, a.setFS},
		"D": {oneValue, a.define}, "jobconf": {oneValue, a.define}, "cmdenv": {oneValue, a.addEnv},
		"conf": add(oneValue, &a.ConfFiles), "additionalconfspec": add(oneValue, &a.ConfFiles),
		"files": addList(oneValue, &a.Files), "cacheFile": addList(manyValues, &a.Files), "file": add(manyValues, &a.localFiles),
		"archives": addList(oneValue, &a.Archives), "cacheArchive": addList(manyValues, &a.Archives),
		"io": {firstValue, a.setIO}, "jt": {firstValue, a.setTracker},
		"lazyOutput": {noValue, func(string) { a.fixed[lazyOutput] = "true" }},
		"background": raise(&a.Background), "verbose": raise(&a.Verbose), "debug": {noValue, func(string) {}},
		"help": raise(&a.Help), "h": raise(&a.Help), "info": raise(&a.Help),
		"libjars": ignore("-libjars"), "tokenCacheFile": ignore("-tokenCacheFile"),
		"mapdebug": ignore("-mapdebug"), "reducedebug": ignore("-reducedebug"),
	}
}

// ParseArgs reads Hadoop's generic and streaming options in any order. The
// other flags among them are set in own, which may be nil.
func ParseArgs(words []string, own *pflag.FlagSet) (*Args, error) {
	own = cmp.Or(own, new(pflag.FlagSet))
	a := &Args{Properties: Properties{}, fixed: Properties{}, given: map[string]bool{}}
	options := a.options()
	if len(words) > 0 && strings.EqualFold(words[0], "streamjob") {
		words = words[1:]
	}
	for len(words) > 0 {
		used, err := a.parseOne(options, own, words[0], words[1:])
		if err != nil {
			return nil, err
		}
		words = words[1+used:]
	}
	a.finish()
	switch {
	case a.Help:
	case len(a.Inputs) == 0:
		return nil, errors.New("-input is required")
	case a.Output == "":
		return nil, errors.New("-output is required")
	}
	return a, nil
}

// parseOne applies one option and returns how many values it used.
func (a *Args) parseOne(options map[string]option, own *pflag.FlagSet, word string, values []string) (used int, err error) {
	name := strings.TrimLeft(word, "-")
	opt, known := options[name]
	before, joined, isJoined := strings.Cut(name, "=")
	switch {
	case name == word:
		return 0, fmt.Errorf("unexpected argument %q: a command with spaces needs quotes around it", word)
	case isJoined && options[before].arity != noValue:
		a.apply(before, options[before], joined)
		return 0, nil
	case !known && strings.HasPrefix(word, "-D"):
		a.apply("D", options["D"], word[len("-D"):])
		return 0, nil
	case !known:
		return parseOwn(own, word, values)
	case opt.arity == noValue:
		opt.apply("")
		return 0, nil
	case len(values) == 0 || isOption(options, values[0]):
		return 0, fmt.Errorf("%s needs a value", word)
	}
	for ; used == 0 || opt.arity == manyValues && used < len(values) && !strings.HasPrefix(values[used], "-"); used++ {
		a.apply(name, opt, values[used])
	}
	return used, nil
}

func (a *Args) apply(name string, opt option, value string) {
	if a.given[name] {
		a.warnf("-%s is given again, as %q, and only the first counts", name, value)
		return
	}
	a.given[name] = opt.arity == firstValue
	opt.apply(Unquote(value))
}

// Unquote drops a pair of double quotes around an option's value, as Hadoop
// does. Scripts that build their command lines in variables leave them there.
func Unquote(value string) string {
	if len(value) > 1 && value[0] == '"' && strings.IndexByte(value[1:], '"') == len(value)-2 {
		return value[1 : len(value)-1]
	}
	return value
}

func isOption(options map[string]option, word string) bool {
	name, dashed := strings.CutPrefix(word, "-")
	_, known := options[name]
	return dashed && known
}

func parseOwn(own *pflag.FlagSet, word string, values []string) (used int, err error) {
	name, value, joined := strings.Cut(strings.TrimPrefix(word, "--"), "=")
	flag := own.Lookup(name)
	if len(name) == 2 && name[0] == '-' {
		flag = own.ShorthandLookup(name[1:])
	}
	if flag == nil {
		return 0, fmt.Errorf("unknown option %q", word)
	}
	switch {
	case joined:
	case flag.NoOptDefVal != "":
		value = flag.NoOptDefVal
	case len(values) == 0:
		return 0, fmt.Errorf("%s needs a value", word)
	default:
		value, used = values[0], 1
	}
	return used, own.Set(flag.Name, value)
}

func splitList(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

func (a *Args) define(setting string) {
	if name, value, ok := strings.Cut(setting, "="); ok {
		a.Properties.Set(name, value)
	} else {
		a.warnf("-D %q has no \"=\" and no effect", setting)
	}
}

func (a *Args) addEnv(entry string) {
	if strings.Index(entry, "=") > 0 {
		a.Env = append(a.Env, entry)
	} else {
		a.warnf("-cmdenv %q is not NAME=VALUE, and has no effect", entry)
	}
}

func (a *Args) setIO(id string) {
	for _, name := range []string{"stream.map.input", "stream.map.output", "stream.reduce.input", "stream.reduce.output"} {
		a.fixed[name] = id
	}
}

func (a *Args) setFS(name string) {
	if name == "local" {
		name = "file:///"
	}
	a.fixed[DefaultFS] = name
}

func (a *Args) setTracker(address string) {
	if strings.EqualFold(address, "local") {
		a.fixed[framework] = "local"
	} else {
		a.warnf("-jt has no effect: --cluster names the cluster")
	}
}

// finish settles the options that depend on one another.
func (a *Args) finish() {
	maps.Copy(a.Properties, a.fixed)
	a.Files = append(a.Files, a.localFiles...)
	// A command may call a -file by the path it has on the client.
	for _, name := range []string{mapperCommand, combinerCommand, reducerCommand} {
		program, _, _ := strings.Cut(a.Properties[name], " ")
		if program != "" && slices.ContainsFunc(a.localFiles, func(file string) bool { return path.Clean(file) == path.Clean(program) }) {
			a.Properties[name] = path.Base(program) + a.Properties[name][len(program):]
		}
	}
}
