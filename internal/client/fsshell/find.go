package fsshell

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A term is one test or action of a -find expression. The first that gives false
// ends the work on an entry, since Hadoop's only operator is "and".
type term func(Entry) bool

var errUnexpectedWord = errors.New("unexpected argument")

func (s *Shell) parseExpression(words []string) (terms []term, err error) {
	printer := func(end string) term {
		return func(e Entry) bool {
			if end == "\n" {
				e.Name = display(e.Name)
			}
			s.printf("%s%s", e.Name, end)
			return true
		}
	}
	prints := false
	for ; len(words) > 0; words = words[1:] {
		switch word := words[0]; word {
		case "-a", "-and", "(", ")":
		case "-print":
			terms, prints = append(terms, printer("\n")), true
		case "-print0":
			terms, prints = append(terms, printer("\x00")), true
		case "-name", "-iname":
			if len(words) == 1 || !doublestar.ValidatePattern(words[1]) {
				return nil, fmt.Errorf("%s needs a valid pattern", word)
			}
			words = words[1:]
			terms = append(terms, nameTest(words[0], word == "-iname"))
		default:
			return nil, fmt.Errorf("%w %s: an expression has only -name, -iname, -print, -print0 and -a", errUnexpectedWord, word)
		}
	}
	if !prints {
		terms = append(terms, printer("\n"))
	}
	return terms, nil
}

func nameTest(pattern string, anyCase bool) term {
	return func(e Entry) bool {
		if anyCase {
			return doublestar.MatchUnvalidated(strings.ToLower(pattern), strings.ToLower(e.Path.Base()))
		}
		return doublestar.MatchUnvalidated(pattern, e.Path.Base())
	}
}

func (c call) find() error {
	var expression []string
	if i := slices.IndexFunc(c.operands, func(word string) bool { return strings.HasPrefix(word, "-") }); i >= 0 {
		c.operands, expression = c.operands[:i:i], c.operands[i:]
	}
	terms, err := c.parseExpression(expression)
	if errors.Is(err, errUnexpectedWord) { // which to Hadoop is a failure, and not bad usage
		c.check("", err)
		return nil
	} else if err != nil {
		return err
	}
	for _, root := range c.Expand(c.ctx, c.padded(1)) {
		c.Walk(c.ctx, root, func(e Entry) {
			for _, holds := range terms {
				if !holds(e) {
					return
				}
			}
		})
	}
	return nil
}
