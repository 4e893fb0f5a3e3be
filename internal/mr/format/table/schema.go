package table

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ParseSchema reads columns as Hive and Spark declare them, all of them nullable:
//
//	id bigint, `unit price` decimal(9,2), tags array<string>, at struct<x:double,y:double>
func ParseSchema(text string) (*Type, error) {
	p := &schemaParser{tokens: regexp.MustCompile("`[^`]*`|[\\pL\\pN_]+|\\S").FindAllString(text, -1)}
	row := p.fields()
	if len(p.tokens) > 0 {
		p.fail("a comma")
	}
	return row, p.err
}

// A schemaParser goes on with no tokens after its first error.
type schemaParser struct {
	tokens []string
	depth  int
	err    error
}

func (p *schemaParser) fail(wanted string) {
	switch {
	case p.err != nil:
	case len(p.tokens) == 0:
		p.err = fmt.Errorf("the schema ends where it needs %s", wanted)
	default:
		p.err = fmt.Errorf("the schema has %q where it needs %s", p.tokens[0], wanted)
	}
	p.tokens = nil
}

func (p *schemaParser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return p.tokens[0]
}

func (p *schemaParser) accept(token string) bool {
	if len(p.tokens) == 0 || !strings.EqualFold(p.tokens[0], token) {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *schemaParser) expect(token string) {
	if !p.accept(token) {
		p.fail(strconv.Quote(token))
	}
}

func (p *schemaParser) fields() *Type {
	row := &Type{Kind: Struct}
	for more := true; more; more = p.accept(",") {
		token := p.peek()
		name := strings.Trim(token, "`")
		isPunctuation := len(token) == 1 && strings.ContainsAny(token, "<>():;\"'")
		if name == "" || isPunctuation || strings.Contains(name, ",") || slices.Contains(row.Names(), name) {
			p.fail("a name that is new and has no comma")
		}
		p.accept(token)
		p.accept(":")
		field := p.fieldType()
		field.Name = name
		if p.accept("not") {
			p.expect("null")
			field.Nullable = false
		}
		row.Fields = append(row.Fields, field)
	}
	return row
}

func (p *schemaParser) fieldType() (t *Type) {
	const maxDepth = 50
	p.depth++
	defer func() { p.depth-- }()
	if p.depth > maxDepth {
		p.fail("a type that is less deeply nested")
	}
	switch {
	case p.accept("array"):
		p.expect("<")
		t = &Type{Kind: List, Fields: []*Type{p.fieldType()}, Options: []string{"list"}}
		p.expect(">")
	case p.accept("map"):
		p.expect("<")
		if strings.EqualFold(p.peek(), "binary") {
			p.fail("a key that is not binary")
		}
		key := p.scalar()
		p.expect(",")
		t = mapOf(key, p.fieldType())
		p.expect(">")
	case p.accept("struct"):
		p.expect("<")
		t = p.fields()
		p.expect(">")
	default:
		t = p.scalar()
	}
	t.Nullable = true
	return t
}

func (p *schemaParser) scalar() *Type {
	for names, t := range map[string]Type{
		"boolean bool": {Kind: Bool}, "string varchar text": {Kind: String}, "binary": {Kind: Bytes},
		"uuid": {Kind: UUID}, "date": {Kind: Date},
		"tinyint int8": {Kind: Int, Bits: 8}, "smallint int16": {Kind: Int, Bits: 16},
		"int integer int32": {Kind: Int, Bits: 32}, "bigint long int64": {Kind: Int, Bits: 64},
		"uint8": {Kind: Uint, Bits: 8}, "uint16": {Kind: Uint, Bits: 16},
		"uint32": {Kind: Uint, Bits: 32}, "uint64": {Kind: Uint, Bits: 64},
		"float float32": {Kind: Float, Bits: 32}, "double float64": {Kind: Float, Bits: 64}, "decimal": {Kind: Decimal},
		"time": {Kind: Time, Local: true}, "timestamp": {Kind: Timestamp}, "timestamp_ntz": {Kind: Timestamp, Local: true},
	} {
		if !slices.ContainsFunc(strings.Fields(names), p.accept) {
			continue
		}
		switch t.Kind {
		case Decimal:
			t.Precision, t.Scale = p.digits()
		case Time, Timestamp:
			t.Unit = p.unit()
		}
		return &t
	}
	p.fail("a type, such as bigint, double, string, boolean, decimal(9,2), date, timestamp or array<string>")
	return new(Type)
}

func (p *schemaParser) digits() (precision, scale int) {
	p.expect("(")
	precision, err := strconv.Atoi(p.peek())
	if err != nil || !ValidDecimal(precision, 0) {
		p.fail("a decimal's number of digits")
	}
	p.accept(p.peek())
	if p.accept(",") {
		if scale, err = strconv.Atoi(p.peek()); err != nil || !ValidDecimal(precision, scale) {
			p.fail("the number of those digits that follow the point")
		}
		p.accept(p.peek())
	}
	p.expect(")")
	return precision, scale
}

func (p *schemaParser) unit() time.Duration {
	if !p.accept("(") {
		return time.Microsecond
	}
	for unit, name := range unitNames {
		if p.accept(name) {
			p.expect(")")
			return unit
		}
	}
	p.fail("ms, us or ns")
	return 0
}
