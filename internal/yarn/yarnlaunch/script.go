package yarnlaunch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/base/lazy"
)

// addOpens is what Hadoop's own classes need on Java 17 and later.
const addOpens = "--add-opens=java.base/java.lang=ALL-UNNAMED " +
	"--add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED"

var (
	variableName = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// reference finds the names in $NAME, ${NAME...}, ${#NAME} and ${!NAME}.
	reference = lazy.Regexp(`\$(?:\{[#!]?)?([A-Za-z_][A-Za-z0-9_]*)`)
)

// markers replaces what frameworks leave for the node to fill in.
func markers(logDir string, javaVersion int) *strings.Replacer {
	opens := ""
	if javaVersion >= 17 {
		opens = addOpens
	}
	return strings.NewReplacer("<LOG_DIR>", logDir, "<CPS>", ":", "<ADD_OPENS>", opens, "{{", "$", "}}", "")
}

// script returns what bash runs. Values and the command are put in double quotes and are not escaped, since
// frameworks count on the shell's expanding them: a value once, and the command twice. So the command
//
//	{{JAVA_HOME}}/bin/java '-Dname=\"x\"' 1><LOG_DIR>/stdout
//
// becomes
//
//	exec "$BASH" -c "trap 'exit 143' TERM; $JAVA_HOME/bin/java '-Dname=\"x\"' 1>/logs/stdout"
//
// and Java gets the argument -Dname="x". The trap makes the shell wait for Java at SIGTERM. Otherwise the shell
// would end at once, and with it the container, before Java had had its grace.
func script(variables map[string]string, command []string, markers *strings.Replacer) (string, error) {
	line := markers.Replace(strings.Join(command, " "))
	if strings.TrimSpace(line) == "" {
		return "", errors.New("the launch has no command")
	}
	if strings.Contains(line, "\x00") {
		return "", errors.New("the command has a NUL byte in it")
	}
	values := make(map[string]string, len(variables))
	for name, value := range variables {
		if !variableName().MatchString(name) || strings.Contains(value, "\x00") {
			return "", fmt.Errorf("the environment has %.100q, which cannot be a variable of the shell", name)
		}
		values[name] = markers.Replace(value)
	}
	var text strings.Builder
	text.WriteString("#!/bin/bash\nset -o pipefail -e\nexport JVM_PID=\"$$\"\n")
	for _, name := range byDependency(values) {
		fmt.Fprintf(&text, "export %s=\"%s\"\n", name, values[name])
	}
	fmt.Fprintf(&text, "exec \"$BASH\" -c \"trap 'exit 143' TERM; %s\"\n", line)
	return text.String(), nil
}

// byDependency lists each variable after those that its value mentions, but for any that mention it in turn.
func byDependency(values map[string]string) (ordered []string) {
	visited := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if _, given := values[name]; !given || visited[name] {
			return
		}
		visited[name] = true
		for _, match := range reference().FindAllStringSubmatch(values[name], -1) {
			visit(match[1])
		}
		ordered = append(ordered, name)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		visit(name)
	}
	return ordered
}
