package fsshell

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// always is for a command that has nothing to check beyond its usage.
func always(run func(call)) func(call) error {
	return func(c call) error {
		run(c)
		return nil
	}
}

// commands takes the flags that only tune a copy, and they make no difference.
func commands() map[string]command {
	const (
		putUsage  = "[-f] [-p] [-l] [-d] [-t N] [-q N] LOCAL... DESTINATION"
		listFlags = "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] PATH..."
		duFlags   = "[-s] [-h] [-v] [-x] PATH..."
		rmFlags   = "[-f] [-r] [-R] [-skipTrash] [-safely] PATH..."
	)
	put := command{usage: putUsage, least: 1, run: always(func(c call) { c.copier().put(c.ctx, c.padded(2)) })}
	get := command{
		usage: "[-f] [-p] [-crc] [-ignoreCrc] [-t N] [-q N] SOURCE... LOCAL", least: 1,
		run: always(func(c call) { c.copier().get(c.ctx, c.padded(2)) }),
	}
	ls := command{usage: listFlags, run: always(func(c call) { c.list(c.ctx, c.padded(1), c.options) })}
	du := command{usage: duFlags, run: always(func(c call) { c.diskUsage(c.ctx, c.padded(1), c.options) })}
	rm := command{usage: rmFlags, least: 1, run: always(runRemove)}
	return map[string]command{
		"put": put, "copyFromLocal": put, "get": get, "copyToLocal": get,
		"ls": ls, "lsr": ls.with("R"), "du": du, "dus": du.with("s"), "rm": rm, "rmr": rm.with("r"),

		"appendToFile": {usage: "[-n] LOCAL... DESTINATION", run: always(runAppend)},
		"cat":          {usage: "[-ignoreCrc] PATH...", least: 1, run: always(func(c call) { c.Cat(c.ctx, c.operands) })},
		"chgrp":        {usage: "[-R] GROUP PATH...", least: 2, run: func(c call) error { return runChown(c, ":"+c.operands[0]) }},
		"chmod":        {usage: "[-R] MODE PATH...", least: 2, dashedOperands: true, run: runChmod},
		"chown": {
			usage: "[-R] OWNER|OWNER:GROUP|:GROUP PATH...", least: 2, run: func(c call) error { return runChown(c, c.operands[0]) },
		},
		"count": {usage: "[-q] [-h] [-v] [-u] [-x] PATH...", least: 1, run: always(func(c call) { c.count(c.ctx, c.operands, c.options) })},
		"cp":    {usage: "[-f] [-p[top]] [-d] [-t N] [-q N] SOURCE... DESTINATION", least: 2, anywhere: takePreserve, run: runCopy},
		"df":    {usage: "[-h] PATH...", run: always(runFreeSpace)},
		"expunge": {usage: "[-immediate] [-fs URL]", most: 2, run: always(func(c call) {
			c.check(trashName, c.expunge(c.ctx, c.options["fs"], c.has("immediate")))
		})},
		"find":          {usage: "[-L] [-H] PATH... EXPRESSION", least: 1, dashedOperands: true, run: runFind},
		"getmerge":      {usage: "[-nl] [-skip-empty-file] SOURCE... LOCAL", least: 2, run: always(runGetMerge)},
		"head":          {usage: "FILE", least: 1, most: 1, run: always(func(c call) { c.peek(c.ctx, c.operands, false) })},
		"mkdir":         {usage: "[-p] PATH...", least: 1, run: always(func(c call) { c.Mkdir(c.ctx, c.operands, c.has("p")) })},
		"moveFromLocal": {usage: "[-f] [-p] [-l] [-d] [-q N] LOCAL... DESTINATION", least: 1, run: always(runMoveFromLocal)},
		"mv":            {usage: "SOURCE... DESTINATION", least: 2, run: always(func(c call) { c.Move(c.ctx, c.operands) })},
		"rmdir": {usage: "[--ignore-fail-on-non-empty] DIRECTORY...", least: 1, run: always(func(c call) {
			c.removeDirs(c.ctx, c.operands, c.has("-ignore-fail-on-non-empty"))
		})},
		"setrep": {usage: "[-R] [-w] REPLICAS PATH...", least: 2, run: runSetReplication},
		"stat":   {usage: "[-R] [FORMAT] PATH...", least: 1, run: runStat},
		"tail":   {usage: "FILE", least: 1, most: 1, run: always(func(c call) { c.peek(c.ctx, c.operands, true) })},
		"test":   {usage: "[-d] [-e] [-f] [-s] [-z] [-r] [-w] PATH", least: 1, most: 1, run: runTest},
		"text":   {usage: "[-ignoreCrc] PATH...", least: 1, run: always(func(c call) { c.Text(c.ctx, c.operands) })},
		"touch":  {usage: "[-a] [-m] [-c] [-t yyyyMMdd:HHmmss] PATH...", least: 1, anywhere: takeTimestamp, run: runTouch},
		"touchz": {usage: "PATH...", least: 1, run: always(func(c call) { c.makeEmpty(c.ctx, c.operands) })},
	}
}

// with returns the command as if a flag were always given.
func (c command) with(flag string) command {
	run := c.run
	c.run = func(c call) error {
		c.options[flag] = ""
		return run(c)
	}
	return c
}

// copier reads -f and -p. A -p without letters keeps all that Heddle can.
func (c call) copier() copier {
	var keep attributes
	if letters, given := c.options["p"]; given {
		letters = cmp.Or(letters, "top")
		keep = attributes{times: strings.Contains(letters, "t"), owner: strings.Contains(letters, "o"), mode: strings.Contains(letters, "p")}
	}
	return copier{Shell: c.Shell, force: c.has("f"), keep: keep}
}

// findFlag returns the position of the first argument before any "--" that matches, or else -1.
func findFlag(args []string, matches func(string) bool) int {
	i := slices.IndexFunc(args, func(arg string) bool { return arg == "--" || matches(arg) })
	if i < 0 || args[i] == "--" {
		return -1
	}
	return i
}

func takePreserve(args []string, o options) []string {
	i := findFlag(args, func(arg string) bool { return strings.HasPrefix(arg, "-p") })
	if i < 0 {
		return args
	}
	o["p"] = strings.ToLower(args[i][len("-p"):])
	return slices.Delete(args, i, i+1)
}

func takeTimestamp(args []string, o options) []string {
	i := findFlag(args, func(arg string) bool { return arg == "-t" })
	if i < 0 || i+1 == len(args) {
		return args
	}
	o["t"] = args[i+1]
	return slices.Delete(args, i, i+2)
}

func runCopy(c call) error {
	if strings.Trim(c.options["p"], "top") != "" { // such as ACLs and extended attributes
		return fmt.Errorf("-p%s: %w", c.options["p"], errors.ErrUnsupported)
	}
	c.copier().cp(c.ctx, c.operands)
	return nil
}

func runMoveFromLocal(c call) {
	mover := c.copier()
	mover.removesSources = true
	mover.put(c.ctx, c.padded(2))
}

func runAppend(c call) {
	last := len(c.operands) - 1
	if last < 1 {
		c.check("", errors.New("missing destination argument")) // which to Hadoop is a failure, and not bad usage
		return
	}
	c.appendTo(c.ctx, c.operands[:last], c.operands[last])
}

func runGetMerge(c call) {
	separator := ""
	if c.has("nl") {
		separator = "\n"
	}
	c.merge(c.ctx, c.operands, separator, c.has("skip-empty-file"))
}

func runRemove(c call) {
	c.Remove(c.ctx, c.operands, RemoveOptions{
		Recursive: c.has("r") || c.has("R"), IgnoreMissing: c.has("f"), SkipTrash: c.has("skipTrash"), Confirm: c.has("safely"),
	})
}

func runChmod(c call) error {
	// Hadoop goes on reading flags after a mode that looks like one, as in "-w -R".
	mode, paths, recursive := c.operands[0], c.operands[1:], c.has("R")
	if strings.HasPrefix(mode, "-") && paths[0] == "-R" && len(paths) > 1 {
		paths, recursive = paths[1:], true
	}
	change, err := parseMode(mode)
	if err == nil {
		c.chmod(c.ctx, paths, change, recursive)
	}
	return err
}

func runChown(c call, names string) error {
	const name = `([-+_./@a-zA-Z0-9]*)`
	match := regexp.MustCompile(`^\s*` + name + `(?::` + name + `)?\s*$`).FindStringSubmatch(names)
	if match == nil || match[1]+match[2] == "" {
		return fmt.Errorf("'%s' does not match the expected pattern", c.operands[0])
	}
	c.chown(c.ctx, c.operands[1:], match[1], match[2], c.has("R"))
	return nil
}

func runSetReplication(c call) error {
	replicas, err := strconv.ParseInt(c.operands[0], 10, 16)
	if err != nil || replicas < 1 {
		return fmt.Errorf("%q is not a positive number of replicas", c.operands[0])
	}
	c.setReplication(c.ctx, c.operands[1:], uint16(replicas), c.has("w"))
	return nil
}

func runTouch(c call) (err error) {
	when := time.Now()
	if c.has("t") {
		if when, err = time.ParseInLocation("20060102:150405", c.options["t"], time.Local); err != nil {
			return fmt.Errorf("%q is not a time such as 20260131:235959", c.options["t"])
		}
	}
	accessed, modified := when, when
	if c.has("a") && !c.has("m") {
		modified = time.Time{}
	} else if c.has("m") && !c.has("a") {
		accessed = time.Time{}
	}
	c.touch(c.ctx, c.operands, accessed, modified, !c.has("c"))
	return nil
}

func runFreeSpace(c call) {
	if len(c.operands) == 0 {
		c.operands = []string{"/"}
	}
	c.freeSpace(c.ctx, c.operands, c.has("h"))
}

func runFind(c call) error {
	var expression []string
	if i := slices.IndexFunc(c.operands, func(word string) bool { return strings.HasPrefix(word, "-") }); i >= 0 {
		c.operands, expression = c.operands[:i:i], c.operands[i:]
	}
	terms, err := c.parseExpression(expression)
	if errors.Is(err, errUnexpectedWord) { // which to Hadoop is a failure, and not bad usage
		c.check("", err)
		return nil
	}
	if err == nil {
		c.find(c.ctx, c.padded(1), terms)
	}
	return err
}

func runStat(c call) error {
	format, paths := "%y", c.operands
	if strings.Contains(paths[0], "%") {
		format, paths = paths[0], paths[1:]
	}
	if len(paths) == 0 {
		return errors.New("no path follows the format")
	}
	c.stat(c.ctx, format, paths, c.has("R"))
	return nil
}

func runTest(c call) error {
	if len(c.options) != 1 {
		return errors.New("give exactly one test flag")
	}
	c.test(c.ctx, c.operands[0], c.options)
	return nil
}
