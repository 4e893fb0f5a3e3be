package conf

import (
	"cmp"
	"os/user"
	"strings"
)

// maxExpansions is Hadoop's own limit. It also ends circular references.
const maxExpansions = 20

// Expand replaces ${property}, ${env.NAME}, ${env.NAME:-default},
// ${env.NAME-default}, ${user.name}, ${user.home} and ${java.io.tmpdir} in
// text, innermost first. Like Hadoop it stops at a reference that it cannot
// resolve, and leaves the rest as written.
func (c *Config) Expand(text string) string {
	for range maxExpansions {
		start, end := findReference(text)
		if start < 0 {
			break
		}
		value, ok := c.resolve(text[start+len("${") : end-len("}")])
		if !ok || strings.Contains(value, text[start:end]) {
			break
		}
		text = text[:start] + value + text[end:]
	}
	return text
}

// findReference returns the bounds of the first ${name} whose name holds no
// space or dollar sign, or -1.
func findReference(text string) (start, end int) {
	for from := 0; ; from = start + len("${") {
		i := strings.Index(text[from:], "${")
		if i < 0 {
			return -1, -1
		}
		start = from + i
		rest := text[start+len("${"):]
		if length := strings.IndexAny(rest, "} $"); length > 0 && rest[length] == '}' {
			return start, start + len("${") + length + len("}")
		}
	}
}

func (c *Config) resolve(name string) (string, bool) {
	if value := c.systemProperty(name); value != "" {
		return value, true
	}
	if variable, ok := strings.CutPrefix(name, "env."); ok {
		variable, fallback, hasFallback := strings.Cut(variable, "-")
		if value := c.getenv(strings.TrimSuffix(variable, ":")); value != "" {
			return value, true
		}
		if hasFallback {
			return fallback, true
		}
	}
	value, ok := c.values[name]
	return value, ok
}

// systemProperty stands in for those of the JVM's properties that site files use.
func (c *Config) systemProperty(name string) string {
	switch name {
	case "user.name":
		return loginName(c.getenv)
	case "user.home":
		return c.getenv("HOME")
	case "java.io.tmpdir":
		return "/tmp"
	}
	return ""
}

// ActFor returns the user for whom a service user asks to act, if any.
func ActFor(getenv func(string) string) string {
	return cmp.Or(getenv("HEDDLE_ACT_FOR"), getenv("HADOOP_PROXY_USER"))
}

// User returns the name under which Hadoop would act without Kerberos.
func User(getenv func(string) string) string {
	if name := cmp.Or(ActFor(getenv), getenv("HADOOP_USER_NAME")); name != "" {
		return name
	}
	return loginName(getenv)
}

func loginName(getenv func(string) string) string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return getenv("USER")
}
