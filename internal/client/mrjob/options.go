package mrjob

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/mr/format/hive"
)

// Options are what a user may say about any job. One that is set overrides the
// job's own setting; the zero value overrides nothing.
type Options struct {
	submit.Options

	Properties map[string]string
	Recursive  bool
	Include    []string
	Partitions []string
	Reducers   *uint32

	// At most one of these says what becomes of an output that is there already.
	Overwrite, Append, ReplacePartitions bool
	// AllowEmptyInput lets Overwrite and ReplacePartitions go ahead though an input has no data.
	AllowEmptyInput bool
	MaxBadRecords   uint32
	// Sides are side inputs, each as NAME=PATH.
	Sides []string

	TaskAttempts uint32
	TaskTimeout  *time.Duration
	Speculate    *bool

	SplitSize       units.Bytes
	SortBuffer      units.Bytes
	MergeWidth      uint32
	CompressShuffle *bool
	SkipSync        bool
}

func (o *Options) check() error {
	if _, err := hive.ParseFilter(o.Partitions); err != nil {
		return cli.WithCode(cli.ExitUsage, err)
	}
	switch {
	case o.Overwrite && o.Append, o.ReplacePartitions && (o.Overwrite || o.Append):
		return cli.Usagef("give only one of --overwrite, --append and --replace-partitions")
	case o.TaskTimeout != nil && *o.TaskTimeout < 0:
		return cli.Usagef("--task-timeout cannot be negative")
	case o.MergeWidth == 1:
		return cli.Usagef("--merge-width must be at least 2")
	default:
		return o.Check()
	}
}

// AddFlags defines a flag for each option, with its present value as the default.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	o.Options.AddFlags(flags)

	flags.VarP(properties{&o.Properties}, "define", "D", "set a job property; may be repeated")
	flags.BoolVar(&o.Recursive, "recursive", o.Recursive, "read the sub-directories of input directories")
	flags.StringArrayVar(&o.Include, "include", o.Include, "read only the files that match this `glob`; may be repeated")
	flags.StringArrayVar(&o.Partitions, "partition", o.Partitions,
		"read only the key=value folders that meet this `condition`, as in 'day>=2026-01-01'; may be repeated")
	flags.Var(optional[uint32]{&o.Reducers, parseCount, "count"}, "reducers",
		"number of reduce tasks (default: chosen from the input and the cluster)")
	flags.BoolVar(&o.Overwrite, "overwrite", o.Overwrite, "replace an earlier job's output, once the new one is whole")
	flags.BoolVar(&o.Append, "append", o.Append, "add the job's files to a table")
	flags.BoolVar(&o.ReplacePartitions, "replace-partitions", o.ReplacePartitions, "replace only the key=value folders that the job writes")
	flags.BoolVar(&o.AllowEmptyInput, "allow-empty-input", o.AllowEmptyInput, "replace data though an input has no data")

	flags.Uint32Var(&o.TaskAttempts, "task-attempts", o.TaskAttempts, "fail the job once a task has failed this many `times` (default 4)")
	flags.Var(optional[time.Duration]{&o.TaskTimeout, time.ParseDuration, "duration"},
		"task-timeout", "stop an attempt that makes no progress for this long; 0 never does (default 10m)")
	switchFlag(flags, &o.Speculate, "speculate", "run a second copy of a slow task (default true)")

	cli.SizeFlag(flags, &o.SplitSize, "split-size", "input of one map task (default: chosen from the input and the cluster)")
	cli.SizeFlag(flags, &o.SortBuffer, "sort-buffer", "map output held in memory before a spill (default: chosen from --memory)")
	flags.Uint32Var(&o.MergeWidth, "merge-width", o.MergeWidth, "`number` of runs merged at once (default: 256)")
	switchFlag(flags, &o.CompressShuffle, "compress-shuffle", "store map output compressed (default: when its size calls for it)")
	flags.BoolVar(&o.SkipSync, "skip-sync", o.SkipSync, "report success without waiting for local output to reach the disk")
	flags.Uint32Var(&o.MaxBadRecords, "max-bad-records", o.MaxBadRecords,
		"skip up to this `number` of bad records in all, and list them in OUT/_rejected")
}

// AddGoFlags defines the flags that only a job's Go code can make use of.
func (o *Options) AddGoFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&o.Sides, "side", o.Sides, "ship a small input to every task, as `NAME=PATH`; may be repeated")
}

func switchFlag(flags *pflag.FlagSet, on **bool, name, usage string) {
	flags.VarPF(optional[bool]{on, strconv.ParseBool, "bool"}, name, "", usage).NoOptDefVal = "true"
}

// optional is a flag whose zero value differs from its absence.
type optional[T any] struct {
	value **T
	parse func(string) (T, error)
	kind  string
}

func (o optional[T]) Type() string { return o.kind }
func (optional[T]) String() string { return "" }

func (o optional[T]) Set(text string) error {
	value, err := o.parse(text)
	if err == nil {
		*o.value = &value
	}
	return err
}

func parseCount(text string) (uint32, error) {
	count, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("want a whole number from 0 up")
	}
	return uint32(count), nil
}

// properties is the flag -D. Unlike pflag's own maps, it leaves commas and
// quotes in a value alone.
type properties struct{ values *map[string]string }

func (properties) Type() string   { return "key=value" }
func (properties) String() string { return "" }

func (p properties) Set(text string) error {
	key, value, found := strings.Cut(text, "=")
	if !found || key == "" {
		return errors.New("want key=value")
	}
	if *p.values == nil {
		*p.values = map[string]string{}
	}
	(*p.values)[key] = value
	return nil
}
