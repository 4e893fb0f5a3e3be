package configfile

import (
	"cmp"
	"regexp"
	"strings"
)

// reword puts the YAML library's complaints in terms of the file, not of Go's types.
func reword(complaints string) string {
	complaints = regexp.MustCompile(`field (.+?) not found in type .*`).ReplaceAllString(complaints, `unknown key "$1"`)
	complaints = regexp.MustCompile(`field (.+?) already set in type .*`).ReplaceAllString(complaints, `the key "$1" is given twice`)
	mismatch := regexp.MustCompile("cannot unmarshal (\\S+)(?: (`(?s:.{0,10})`))? into (.*)")
	return mismatch.ReplaceAllStringFunc(complaints, func(complaint string) string {
		parts := mismatch.FindStringSubmatch(complaint)
		found := cmp.Or(map[string]string{"!!seq": "a list", "!!map": "keys with values"}[parts[1]], parts[2], "something else")
		return "expected " + kindOf(strings.TrimLeft(parts[3], "*")) + ", but found " + found
	})
}

func kindOf(goType string) string {
	switch {
	case goType == "time.Duration":
		return "a duration such as 30s"
	case goType == "string":
		return "text"
	case goType == "bool":
		return "true or false"
	case strings.HasPrefix(goType, "[]"):
		return "a list"
	case strings.ContainsAny(goType, ".[{"):
		return "keys with values"
	case strings.HasPrefix(goType, "float"):
		return "a number"
	case strings.HasPrefix(goType, "uint"):
		return "a whole number from 0 up"
	default:
		return "a whole number"
	}
}
