package kerberos

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/heddle/heddle/internal/base/lazy"
)

// A Principal is a name such as nn/host.example.com in a realm.
type Principal struct{ Name, Realm string }

// ParsePrincipal reads NAME@REALM, or NAME alone.
func ParsePrincipal(text string) Principal {
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		return Principal{text[:at], text[at+1:]}
	}
	return Principal{Name: text}
}

func (p Principal) String() string { return strings.TrimSuffix(p.Name+"@"+p.Realm, "@") }

func (p Principal) wire() types.PrincipalName {
	return types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, p.Name)
}

var (
	// A rule is DEFAULT or RULE:[COMPONENTS:FORMAT](FILTER)s/FROM/TO/g/L, where all after the brackets is optional.
	nameRule  = lazy.Regexp(`^\s*(?:DEFAULT|RULE:\[(\d+):([^\]]*)\](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?)/?(L)?`)
	parameter = lazy.Regexp(`\$\d`)
)

// User returns the name that the rules of hadoop.security.auth_to_local make of p.
func (p Principal) User(rules string, getenv func(string) string) (string, error) {
	settings, err := loadProfile(getenv)
	if err != nil {
		return "", err
	}
	return p.shortName(rules, settings.setting("default_realm"))
}

// shortName applies the first rule that fits.
// The rule RULE:[2:$1@$0](nn@.*)s/.*/hdfs/ spells nn/host@EXAMPLE.COM as nn@EXAMPLE.COM,
// finds that it passes the filter, and replaces it by hdfs. If no rule applies, or
// DEFAULT does, the user is the first component.
func (p Principal) shortName(rules, defaultRealm string) (string, error) {
	values := append([]string{p.Realm}, strings.Split(p.Name, "/")...)
	for rules = strings.TrimSpace(rules); rules != ""; {
		rule := nameRule().FindStringSubmatch(rules)
		if rule == nil {
			return "", fmt.Errorf("hadoop.security.auth_to_local: %.60q is not a rule", rules)
		}
		rules = rules[len(rule[0]):]
		if p.Realm == "" || rule[1] == "" && p.Realm == defaultRealm {
			break
		}
		if rule[1] != strconv.Itoa(len(values)-1) {
			continue
		}
		if name, err := applyRule(rule, values); name != "" || err != nil {
			return name, err
		}
	}
	return values[1], nil
}

// applyRule returns "" if the rule's filter does not match.
func applyRule(rule, values []string) (string, error) {
	format, filterText, fromText, to, everywhere, lower := rule[2], rule[3], rule[4], rule[5], rule[6] != "", rule[7] != ""
	name := parameter().ReplaceAllStringFunc(format, func(reference string) string {
		if i := int(reference[1] - '0'); i < len(values) {
			return values[i]
		}
		return reference
	})
	filter, err := regexp.Compile("^(?:" + filterText + ")$")
	if err != nil {
		return "", fmt.Errorf("hadoop.security.auth_to_local: %w", err)
	}
	if filterText != "" && !filter.MatchString(name) {
		return "", nil
	}
	from, err := regexp.Compile(fromText)
	if err != nil {
		return "", fmt.Errorf("hadoop.security.auth_to_local: %w", err)
	}
	to = parameter().ReplaceAllStringFunc(to, func(group string) string { return "${" + group[1:] + "}" })
	if everywhere {
		name = from.ReplaceAllString(name, to)
	} else if match := from.FindStringSubmatchIndex(name); match != nil {
		name = name[:match[0]] + string(from.ExpandString(nil, to, name, match)) + name[match[1]:]
	}
	if lower {
		name = strings.ToLower(name)
	}
	return name, nil
}
