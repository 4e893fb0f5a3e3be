package conf

import (
	"cmp"
	"os/user"
	"strings"

	"github.com/heddle/heddle/internal/base/lazy"
)

// maxExpansions is Hadoop's own limit. It also ends circular references.
const maxExpansions = 20

// reference matches a ${name} whose name holds no space or dollar sign.
var reference = lazy.Regexp(`\$\{([^} $]+)\}`)

// Expand replaces ${property}, ${env.NAME}, ${env.NAME:-default},
// ${env.NAME-default}, ${user.name}, ${user.home} and ${java.io.tmpdir} in
// text, innermost first. Like Hadoop it stops at a reference that it cannot
// resolve, and leaves the rest as written.
func (c *Config) Expand(text string) string {
	for range maxExpansions {
		found := reference().FindStringSubmatch(text)
		if found == nil {
			break
		}
		value, ok := c.resolve(found[1])
		if !ok || strings.Contains(value, found[0]) {
			break
		}
		text = strings.Replace(text, found[0], value, 1)
	}
	return text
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
