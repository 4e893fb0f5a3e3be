package fsshell

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// options are the flags given, without their dashes, and the values of those that take one.
type options map[string]string

func (o options) has(name string) bool {
	_, given := o[name]
	return given
}

// A call is one parsed command line.
type call struct {
	*Shell
	options
	ctx      context.Context
	operands []string
}

// padded fills up the operands with the working directory.
func (c call) padded(count int) []string {
	if len(c.operands) < count {
		return append(c.operands, ".")
	}
	return c.operands
}

type command struct {
	// usage starts with the flags, as in "[-f]" or "[-t N]", and is what parses them.
	usage string
	// least and most bound the operands. A most of zero is no limit.
	least, most int
	// dashedOperands says that an unknown flag is the first operand, as the mode -w is.
	dashedOperands bool
	// anywhere, if set, takes out a flag that Hadoop accepts even among the operands.
	anywhere func(args []string, o options) (rest []string)
	// run returns an error only for a command line that it does not understand.
	run func(call) error
}

// Hadoop runs a command line of "hadoop fs", from after its generic options. An
// error means that the line was not understood, and nothing was done; it is
// [errors.ErrUnsupported] if the real Hadoop might understand it.
func (s *Shell) Hadoop(ctx context.Context, args []string) error {
	all := commands()
	if len(args) == 0 {
		return fmt.Errorf("give one of these commands:%s", describe(all, nil))
	}
	name, dashed := strings.CutPrefix(args[0], "-")
	command, known := all[name]
	switch {
	case dashed && (name == "help" || name == "usage"):
		return s.help(all, args[1:])
	case !dashed && known:
		return fmt.Errorf("%s: a command starts with a dash, as in -%[1]s", name)
	case !known:
		return fmt.Errorf("%s: %w", args[0], errors.ErrUnsupported)
	}
	s.Command, s.asHadoop = name, true
	options, operands, err := command.parse(args[1:])
	if err == nil {
		err = command.run(call{s, options, ctx, operands})
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%s %w", args[0], err)
	} else if err != nil {
		return fmt.Errorf("%s: %w\nUsage: hadoop fs %s %s", args[0], err, args[0], command.usage)
	}
	return nil
}

func (s *Shell) help(all map[string]command, names []string) error {
	for _, name := range names {
		if _, known := all[name]; !known {
			return fmt.Errorf("-help %s: %w", name, errors.ErrUnsupported)
		}
	}
	s.printf("Usage: hadoop fs [-conf FILE] [-D NAME=VALUE] [-fs URL] COMMAND%s\n", describe(all, names))
	return nil
}

// describe lists the named commands, or else all.
func describe(all map[string]command, names []string) string {
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(all))
	}
	var usage strings.Builder
	for _, name := range names {
		fmt.Fprintf(&usage, "\n\t-%s %s", name, all[name].usage)
	}
	return usage.String()
}

func (c command) parse(args []string) (o options, operands []string, err error) {
	o = options{}
	if c.anywhere != nil {
		args = c.anywhere(slices.Clone(args), o)
	}
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' && args[0] != "--" {
		flag := args[0]
		switch {
		case strings.Contains(c.usage, "["+flag+"]"):
			o[flag[1:]], args = "", args[1:]
		case strings.Contains(c.usage, "["+flag+" "):
			if len(args) == 1 {
				return nil, nil, fmt.Errorf("%s needs a value", flag)
			}
			if _, err := strconv.Atoi(args[1]); err != nil && strings.Contains(c.usage, "["+flag+" N]") {
				return nil, nil, fmt.Errorf("%s needs a number, not %q", flag, args[1])
			}
			o[flag[1:]], args = args[1], args[2:]
		case c.dashedOperands:
			return o, args, c.checkOperands(args)
		default:
			return nil, nil, fmt.Errorf("%s: %w", flag, errors.ErrUnsupported)
		}
	}
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	return o, args, c.checkOperands(args)
}

func (c command) checkOperands(operands []string) error {
	switch {
	case len(operands) < c.least:
		return fmt.Errorf("not enough arguments: expected %d but got %d", c.least, len(operands))
	case c.most > 0 && len(operands) > c.most:
		return fmt.Errorf("too many arguments: expected %d but got %d", c.most, len(operands))
	case slices.Contains(operands, ""):
		return errors.New("empty path")
	}
	return nil
}
