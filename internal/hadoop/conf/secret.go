package conf

import "github.com/heddle/heddle/internal/base/lazy"

var (
	knownName   = lazy.Regexp(`^(mapreduce|mapred|stream|map|io|fs|dfs)\.`)
	secretName  = lazy.Regexp(`(?i)secret|passw|token|credential|auth|[._-]key$|\.key\.[^f]|env|opts|streamprocessor`)
	secretValue = lazy.Regexp(`://[^/]*@|[?=]`)
)

// Shown returns a property's value, or a mask if it may be a secret. A property
// that Hadoop does not define may hold anything.
func Shown(name, value string) string {
	if !knownName().MatchString(name) || secretName().MatchString(name) || secretValue().MatchString(value) {
		return "(not shown)"
	}
	return value
}
