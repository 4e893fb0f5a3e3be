package token

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/hadoop/vint"
)

const (
	magic = "HDTS"
	// maxFile has room for thousands of tokens.
	maxFile = 1 << 20
)

var errMalformed = errors.New("not a token file of Hadoop's, or cut short")

// Variable is the one in which Hadoop's programs look for tokens, beside a file.
const Variable = "HADOOP_TOKEN"

// Load returns the tokens that an environment holds or names.
func Load(getenv func(string) string) ([]Token, error) {
	tokens, err := Decode(getenv(Variable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Variable, err)
	}
	for name := range strings.FieldsFuncSeq(getenv("HADOOP_TOKEN_FILE_LOCATION"), func(r rune) bool { return r == ',' }) {
		more, err := readFile(strings.TrimSpace(name))
		if err != nil {
			return nil, fmt.Errorf("HADOOP_TOKEN_FILE_LOCATION: %w", err)
		}
		tokens = append(tokens, more...)
	}
	return tokens, nil
}

// readFile reads a file such as "hdfs fetchdt" writes.
func readFile(name string) ([]Token, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if err != nil {
		return nil, err
	}
	tokens, err := Unmarshal(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return tokens, nil
}

// Credentials are what a token file holds, by alias.
type Credentials struct {
	Tokens  map[string]Token
	Secrets map[string][]byte
}

// List returns the tokens in the order of their aliases.
func (c Credentials) List() (tokens []Token) {
	for _, alias := range slices.Sorted(maps.Keys(c.Tokens)) {
		tokens = append(tokens, c.Tokens[alias])
	}
	return tokens
}

// Marshal returns a token file of version 0, which every release of Hadoop reads.
func (c Credentials) Marshal() []byte {
	data := appendCount([]byte(magic+"\x00"), len(c.Tokens))
	for _, alias := range slices.Sorted(maps.Keys(c.Tokens)) {
		data = c.Tokens[alias].appendTo(appendFields(data, []byte(alias)))
	}
	data = appendCount(data, len(c.Secrets))
	for _, alias := range slices.Sorted(maps.Keys(c.Secrets)) {
		data = appendFields(data, []byte(alias), c.Secrets[alias])
	}
	return data
}

// UnmarshalCredentials reads a token file of either version. No bytes at all, as in a launch without tokens, hold nothing.
func UnmarshalCredentials(data []byte) (Credentials, error) {
	c := Credentials{Tokens: map[string]Token{}, Secrets: map[string][]byte{}}
	if len(data) == 0 {
		return c, nil
	}
	if len(data) > maxFile {
		return Credentials{}, fmt.Errorf("a token file may have at most %d bytes", maxFile)
	}
	if rest, ok := bytes.CutPrefix(data, []byte(magic+"\x01")); ok {
		var file hadooppb.TokenFile
		if body, n := protowire.ConsumeBytes(rest); n < 0 || proto.Unmarshal(body, &file) != nil {
			return Credentials{}, errMalformed
		}
		for _, entry := range file.GetTokens() {
			c.Tokens[entry.GetAlias()] = FromProto(entry.GetToken())
		}
		for _, entry := range file.GetSecrets() {
			c.Secrets[entry.GetAlias()] = entry.GetSecret()
		}
		return c, nil
	}
	rest, ok := bytes.CutPrefix(data, []byte(magic+"\x00"))
	r := &reader{rest: rest, failed: !ok}
	for count := r.number(); count > 0 && !r.failed; count-- {
		alias := string(r.bytes())
		c.Tokens[alias] = r.token()
	}
	for count := r.number(); count > 0 && !r.failed; count-- {
		alias := string(r.bytes())
		c.Secrets[alias] = r.bytes()
	}
	if r.failed {
		return Credentials{}, errMalformed
	}
	return c, nil
}

// Unmarshal returns the tokens in a token file.
func Unmarshal(data []byte) ([]Token, error) {
	if len(data) == 0 {
		return nil, errMalformed
	}
	c, err := UnmarshalCredentials(data)
	return c.List(), err
}

// UnmarshalToken reads one token, as Java's Token.write leaves it.
func UnmarshalToken(data []byte) (Token, error) {
	r := &reader{rest: data}
	if t := r.token(); !r.failed {
		return t, nil
	}
	return Token{}, errors.New("not a token of Hadoop's")
}

func (t Token) appendTo(data []byte) []byte {
	return appendFields(data, t.Identifier, t.Password, []byte(t.Kind), []byte(t.Service))
}

func appendFields(data []byte, fields ...[]byte) []byte {
	for _, field := range fields {
		data = append(appendCount(data, len(field)), field...)
	}
	return data
}

// Encode returns the value of [Variable] for tokens.
func Encode(tokens []Token) string {
	var items []string
	for _, t := range tokens {
		items = append(items, base64.RawURLEncoding.EncodeToString(t.appendTo(nil)))
	}
	return strings.Join(items, ",")
}

// Decode undoes [Encode].
func Decode(text string) (tokens []Token, _ error) {
	if len(text) > maxFile {
		return nil, fmt.Errorf("a list of tokens may have at most %d bytes", maxFile)
	}
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		data, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(item, "="))
		r := &reader{rest: data}
		tokens = append(tokens, r.token())
		if err != nil || r.failed {
			return nil, errors.New("not a list of Hadoop's tokens")
		}
	}
	return tokens, nil
}

// Hadoop writes a number up to 127 as one byte. For a greater one, a first byte from 0x8f
// down to 0x88 says that one to eight bytes follow: 300 is 8e 01 2c. Nothing here is negative.
const lengthBase = 0x90

func appendCount(to []byte, n int) []byte { return vint.Append(to, int64(n)) }

// A reader decodes Hadoop's Writables. Once it has failed, what it returns means nothing.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) take(n int64) []byte {
	if n < 0 || n > int64(len(r.rest)) {
		r.failed = true
		return []byte{0}
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) number() (n int64) {
	first := int64(r.take(1)[0])
	if first < 0x80 {
		return first
	}
	if size := lengthBase - first; size < 1 || size > 8 {
		r.failed = true
		return 0
	}
	for _, b := range r.take(lengthBase - first) {
		n = n<<8 | int64(b)
	}
	return n
}

func (r *reader) bytes() []byte { return r.take(r.number()) }

func (r *reader) token() Token {
	return Token{Identifier: r.bytes(), Password: r.bytes(), Kind: string(r.bytes()), Service: string(r.bytes())}
}
