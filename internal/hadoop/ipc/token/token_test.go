package token

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// Hadoop 3.4.2 wrote the files in testdata, all of one made-up token.
var written = []string{"testdata/version-0", "testdata/version-1", "testdata/variable"}

func read(t testing.TB, name string) []byte {
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestLoadsWhatHadoopWrote(t *testing.T) {
	variable := string(read(t, written[2]))
	env := map[string]string{Variable: variable, "HADOOP_TOKEN_FILE_LOCATION": written[0] + ", " + written[1]}
	tokens, err := Load(func(name string) string { return env[name] })
	if err != nil || len(tokens) != 3 {
		t.Fatalf("got %v, %v", tokens, err)
	}
	want := Delegation{Owner: "ada@EXAMPLE.COM", Renewer: "heddle", Ends: time.UnixMilli(1700604800000)}
	for _, token := range tokens {
		delegation, err := token.Delegation()
		if err != nil || delegation != want || token.String() != "HDFS_DELEGATION_TOKEN for ha-hdfs:main" {
			t.Errorf("got %v with %v, %v", token, delegation, err)
		}
		if got := Encode([]Token{token}); got != variable {
			t.Errorf("encoded as %s, and by Hadoop as %s", got, variable)
		}
	}
}

func TestWritesAFileAsHadoopDid(t *testing.T) {
	for _, name := range written[:2] {
		c, err := UnmarshalCredentials(read(t, name))
		if diff := cmp.Diff(read(t, written[0]), c.Marshal()); err != nil || diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestRefusesWhatIsShortOrHuge(t *testing.T) {
	for _, name := range written[:2] {
		if _, err := Unmarshal(read(t, name)[:200]); err == nil {
			t.Errorf("half of %s was accepted", name)
		}
	}
	_, fileErr := Unmarshal(append(read(t, written[0]), make([]byte, maxFile)...))
	_, listErr := Decode(strings.Repeat("AAAAAA,", maxFile))
	if fileErr == nil || listErr == nil {
		t.Errorf("past the limit, got %v and %v", fileErr, listErr)
	}
}

func FuzzTokens(f *testing.F) {
	for _, name := range written {
		f.Add(read(f, name))
	}
	f.Add([]byte("HDTS\x00\x88\x7f\xff\xff\xff\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		fromFile, _ := Unmarshal(data)
		fromList, _ := Decode(string(data))
		_, _ = Token{Identifier: data}.Delegation()
		_, _ = UnmarshalToken(data)
		if c, err := UnmarshalCredentials(data); err == nil {
			if again, err := UnmarshalCredentials(c.Marshal()); err != nil || !cmp.Equal(again, c, cmpopts.EquateEmpty()) {
				t.Errorf("%v comes back as %v, %v", c, again, err)
			}
		}
		for _, tokens := range [][]Token{fromFile, fromList} {
			if text := Encode(tokens); len(text) <= maxFile {
				if again, err := Decode(text); err != nil || !cmp.Equal(again, tokens, cmpopts.EquateEmpty()) {
					t.Errorf("%v comes back as %v, %v", tokens, again, err)
				}
			}
		}
	})
}
