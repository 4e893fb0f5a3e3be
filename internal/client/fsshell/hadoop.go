package fsshell

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// options are the flags given, without their dashes.
type options []string

func (o options) has(name string) bool { return slices.Contains(o, name) }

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
	// check, if set, makes further checks of the command line.
	check func(options, []string) error
	run   func(call)
}

func commands() map[string]command {
	// The flags that tune a copy are taken, and make no difference.
	put := command{"[-f] [-l] [-d] [-t N] [-q N] LOCAL... DESTINATION", 1, 0, nil, func(c call) { c.Put(c.ctx, c.padded(2), c.has("f")) }}
	get := command{"[-f] [-ignoreCrc] [-t N] [-q N] SOURCE... LOCAL", 1, 0, nil, func(c call) { c.Get(c.ctx, c.padded(2), c.has("f")) }}
	return map[string]command{
		"put": put, "copyFromLocal": put, "get": get, "copyToLocal": get,

		"cat":      {"[-ignoreCrc] PATH...", 1, 0, nil, func(c call) { c.Cat(c.ctx, c.operands) }},
		"chmod":    {"[-R] MODE PATH...", 2, 0, checkChmod, runChmod},
		"count":    {"[-h] [-v] PATH...", 1, 0, nil, func(c call) { c.count(c.ctx, c.operands, c.options) }},
		"cp":       {"[-f] [-d] [-t N] [-q N] SOURCE... DESTINATION", 2, 0, nil, func(c call) { c.Copy(c.ctx, c.operands, c.has("f")) }},
		"du":       {"[-s] [-h] PATH...", 0, 0, nil, func(c call) { c.diskUsage(c.ctx, c.padded(1), c.options) }},
		"getmerge": {"[-nl] [-skip-empty-file] SOURCE... LOCAL", 2, 0, nil, runGetMerge},
		"head":     {"FILE", 1, 1, nil, func(c call) { c.peek(c.ctx, c.operands, false) }},
		"ls":       {"[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] PATH...", 0, 0, nil, func(c call) { c.list(c.ctx, c.padded(1), c.options) }},
		"mkdir":    {"[-p] PATH...", 1, 0, nil, func(c call) { c.Mkdir(c.ctx, c.operands, c.has("p")) }},
		"mv":       {"SOURCE... DESTINATION", 2, 0, nil, func(c call) { c.Move(c.ctx, c.operands) }},
		"rm":       {"[-f] [-r] [-R] [-skipTrash] PATH...", 1, 0, nil, func(c call) { runRemove(c, c.has("r") || c.has("R")) }},
		"rmr":      {"[-f] [-skipTrash] PATH...", 1, 0, nil, func(c call) { runRemove(c, true) }},
		"stat":     {"[FORMAT] PATH...", 1, 0, checkStat, runStat},
		"tail":     {"FILE", 1, 1, nil, func(c call) { c.peek(c.ctx, c.operands, true) }},
		"test":     {"[-d] [-e] [-f] [-s] [-z] PATH", 1, 1, checkTest, func(c call) { c.test(c.ctx, c.operands[0], c.options) }},
		"text":     {"[-ignoreCrc] PATH...", 1, 0, nil, func(c call) { c.Text(c.ctx, c.operands) }},
		"touchz":   {"PATH...", 1, 0, nil, func(c call) { c.makeEmpty(c.ctx, c.operands) }},
	}
}

// Hadoop runs a command line of "hadoop fs", from after its generic options. An
// error means that the line was not understood, and nothing was done; it is
// [errors.ErrUnsupported] if the real Hadoop might understand it.
func (s *Shell) Hadoop(ctx context.Context, args []string) error {
	all := commands()
	var usage strings.Builder
	for _, name := range slices.Sorted(maps.Keys(all)) {
		fmt.Fprintf(&usage, "\n\t-%s %s", name, all[name].usage)
	}
	if len(args) == 0 {
		return fmt.Errorf("give one of these commands:%s", &usage)
	}
	if args[0] == "-help" || args[0] == "-usage" {
		s.printf("Usage: hadoop fs [-conf FILE] [-D NAME=VALUE] [-fs URL] COMMAND%s\n", &usage)
		return nil
	}
	name, dashed := strings.CutPrefix(args[0], "-")
	command, known := all[name]
	if !dashed || !known {
		return fmt.Errorf("%s: %w", args[0], errors.ErrUnsupported)
	}
	options, operands, err := command.parse(args[1:])
	if errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%s %w", args[0], err)
	} else if err != nil {
		return fmt.Errorf("%s: %w\nUsage: hadoop fs %s %s", args[0], err, args[0], command.usage)
	}
	s.Command = name
	command.run(call{s, options, ctx, operands})
	return nil
}

func (c command) parse(args []string) (o options, operands []string, err error) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		flag := args[0]
		args = args[1:]
		if flag == "--" {
			break
		}
		if strings.Contains(c.usage, "["+flag+" N]") && len(args) > 0 {
			args = args[1:]
		} else if !strings.Contains(c.usage, "["+flag+"]") {
			return nil, nil, fmt.Errorf("%s: %w", flag, errors.ErrUnsupported)
		}
		o = append(o, flag[1:])
	}
	switch {
	case len(args) < c.least:
		err = fmt.Errorf("not enough arguments: expected %d but got %d", c.least, len(args))
	case c.most > 0 && len(args) > c.most:
		err = fmt.Errorf("too many arguments: expected %d but got %d", c.most, len(args))
	case c.check != nil:
		err = c.check(o, args)
	}
	return o, args, err
}

func checkChmod(_ options, operands []string) error {
	_, err := parseMode(operands[0])
	return err
}

func runChmod(c call) {
	change, _ := parseMode(c.operands[0])
	c.chmod(c.ctx, c.operands[1:], change, c.has("R"))
}

func runGetMerge(c call) {
	separator := ""
	if c.has("nl") {
		separator = "\n"
	}
	c.merge(c.ctx, c.operands, separator, c.has("skip-empty-file"))
}

func runRemove(c call, recursive bool) {
	c.Remove(c.ctx, c.operands, RemoveOptions{Recursive: recursive, IgnoreMissing: c.has("f"), SkipTrash: c.has("skipTrash")})
}

func checkStat(_ options, operands []string) error {
	if strings.Contains(strings.ToLower(operands[0]), "%x") {
		return fmt.Errorf("with access times: %w", errors.ErrUnsupported)
	}
	if strings.Contains(operands[0], "%") && len(operands) == 1 {
		return errors.New("no path follows the format")
	}
	return nil
}

func runStat(c call) {
	if strings.Contains(c.operands[0], "%") {
		c.stat(c.ctx, c.operands[0], c.operands[1:])
	} else {
		c.stat(c.ctx, "%y", c.operands)
	}
}

func checkTest(o options, _ []string) error {
	if len(o) != 1 {
		return errors.New("give exactly one test flag")
	}
	return nil
}
