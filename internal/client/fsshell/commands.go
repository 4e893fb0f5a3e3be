package fsshell

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	ls := command{usage: listFlags, run: always(call.list)}
	du := command{usage: duFlags, run: always(call.diskUsage)}
	rm := command{usage: rmFlags, least: 1, run: always(runRemove)}
	return map[string]command{
		"put": put, "copyFromLocal": put, "get": get, "copyToLocal": get,
		"ls": ls, "lsr": ls.with("R"), "du": du, "dus": du.with("s"), "rm": rm, "rmr": rm.with("r"),

		"appendToFile": {usage: "[-n] LOCAL... DESTINATION", run: always(call.appendTo)},
		"cat":          {usage: "[-ignoreCrc] PATH...", least: 1, run: always(func(c call) { c.Cat(c.ctx, c.operands) })},
		"chgrp":        {usage: "[-R] GROUP PATH...", least: 2, run: func(c call) error { return c.chown(":") }},
		"chmod":        {usage: "[-R] MODE PATH...", least: 2, dashedOperands: true, run: call.chmod},
		"chown":        {usage: "[-R] OWNER|OWNER:GROUP|:GROUP PATH...", least: 2, run: func(c call) error { return c.chown("") }},
		"count":        {usage: "[-q] [-h] [-v] [-u] [-x] PATH...", least: 1, run: always(call.count)},
		"cp":           {usage: "[-f] [-p[top]] [-d] [-t N] [-q N] SOURCE... DESTINATION", least: 2, anywhere: takePreserve, run: runCopy},
		"df":           {usage: "[-h] PATH...", run: always(call.freeSpace)},
		"expunge": {usage: "[-immediate] [-fs URL]", most: 2, run: always(func(c call) {
			c.check(trashName, c.expunge(c.ctx, c.options["fs"], c.has("immediate")))
		})},
		"find":          {usage: "[-L] [-H] PATH... EXPRESSION", least: 1, dashedOperands: true, run: call.find},
		"getmerge":      {usage: "[-nl] [-skip-empty-file] SOURCE... LOCAL", least: 2, run: always(call.merge)},
		"head":          {usage: "FILE", least: 1, most: 1, run: always(func(c call) { c.peek(false) })},
		"mkdir":         {usage: "[-p] PATH...", least: 1, run: always(func(c call) { c.Mkdir(c.ctx, c.operands, c.has("p")) })},
		"moveFromLocal": {usage: "[-f] [-p] [-l] [-d] [-q N] LOCAL... DESTINATION", least: 1, run: always(runMoveFromLocal)},
		"mv":            {usage: "SOURCE... DESTINATION", least: 2, run: always(func(c call) { c.Move(c.ctx, c.operands) })},
		"rmdir":         {usage: "[--ignore-fail-on-non-empty] DIRECTORY...", least: 1, run: always(call.removeDirs)},
		"setrep":        {usage: "[-R] [-w] REPLICAS PATH...", least: 2, run: call.setReplication},
		"stat":          {usage: "[-R] [FORMAT] PATH...", least: 1, run: call.stat},
		"tail":          {usage: "FILE", least: 1, most: 1, run: always(func(c call) { c.peek(true) })},
		"test":          {usage: "[-d] [-e] [-f] [-s] [-z] [-r] [-w] PATH", least: 1, most: 1, run: call.test},
		"text":          {usage: "[-ignoreCrc] PATH...", least: 1, run: always(func(c call) { c.Text(c.ctx, c.operands) })},
		"touch":         {usage: "[-a] [-m] [-c] [-t yyyyMMdd:HHmmss] PATH...", least: 1, anywhere: takeTimestamp, run: call.touch},
		"touchz":        {usage: "PATH...", least: 1, run: always(call.makeEmpty)},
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
	keep, given := c.options["p"]
	if given {
		keep = cmp.Or(keep, "top")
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
	c.copier().run(c.ctx, c.operands, route{c.Parse, c.destination})
	return nil
}

func runMoveFromLocal(c call) {
	mover := c.copier()
	mover.removesSources = true
	mover.put(c.ctx, c.padded(2))
}

func runRemove(c call) {
	c.Remove(c.ctx, c.operands, RemoveOptions{
		Recursive: c.has("r") || c.has("R"), IgnoreMissing: c.has("f"), SkipTrash: c.has("skipTrash"), Confirm: c.has("safely"),
	})
}
