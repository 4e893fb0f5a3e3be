package conf_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/heddle/heddle/internal/hadoop/conf"
)

func load(t *testing.T, files map[string]string) (*conf.Config, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	env := map[string]string{"HADOOP_CONF_DIR": dir}
	return conf.Load(func(name string) string { return env[name] }, conf.Core, conf.HDFS, conf.Mapred)
}

func TestLaterFilesWinUnlessFinal(t *testing.T) {
	c, err := load(t, map[string]string{
		"core-site.xml": `<?xml version="1.0"?>
<?xml-stylesheet type="text/xsl" href="configuration.xsl"?>
<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
  <property><name> fixed </name><value>core</value><final>true</final></property>
  <property><name>open</name><value>core</value><description>About <b>it</b></description></property>
  <property name="short" value="form"/>
  <property><name>kept</name><value>core</value></property>
  <property><name>forbidden</name><value/><final>true</final></property>
  <xi:include href="more.xml"/>
  <xi:include href="absent.xml"><xi:fallback><property name="fallback" value="used"/></xi:fallback></xi:include>
  <!-- <property name="commented" value="out"/> -->
</configuration>`,
		"more.xml": `<configuration><property><name>list</name><value>
  a, b,
  <![CDATA[c&d]]>
</value></property></configuration>`,
		"mapred-site.xml": `<configuration><property name="fixed" value="mapred"/><property name="open" value="mapred"/>
<property name="kept" value=""/><property name="forbidden" value="mapred"/></configuration>`,
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"fixed": "core", "open": "mapred", "short": "form", "kept": "core", "fallback": "used", "forbidden": "", "commented": "",
	} {
		if got := c.Get(name); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
	if got := c.List("list"); !slices.Equal(got, []string{"a", "b", "c&d"}) {
		t.Errorf("list = %q", got)
	}
}

func TestExpand(t *testing.T) {
	c := conf.New(func(name string) string { return map[string]string{"SET": "yes", "HOME": "/home/u"}[name] })
	for name, value := range map[string]string{"a": "1", "b": "${a}2", "n1": "nested", "self": "x${self}", "p": "${q}", "q": "${p}"} {
		c.Set(name, value)
	}
	for text, want := range map[string]string{
		"${b}/${a}":                     "12/1",
		"${n${a}}":                      "nested",
		"${env.SET} ${env.SET:-no}":     "yes yes",
		"${env.NONE:-a-b}${env.NONE-c}": "a-bc",
		"${user.home}":                  "/home/u",
		"${a}${unknown}${a}":            "1${unknown}${a}",
		"${ a} ${} $a ${a":              "${ a} ${} $a ${a",
		"${self}":                       "${self}",
		"${p}":                          "${p}",
	} {
		if got := c.Expand(text); got != want {
			t.Errorf("Expand(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestEncodings(t *testing.T) {
	const body = "\r\n<configuration><property><name>n</name><value>é</value></property></configuration>\r\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + body)
	if err != nil {
		t.Fatal(err)
	}
	latin := `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.ReplaceAll(body, "é", "\xe9")
	for _, text := range []string{"\ufeff" + body, wide, latin} {
		c, err := load(t, map[string]string{"core-site.xml": text})
		if err != nil || c.Get("n") != "é" {
			t.Errorf("%q: got %v, %v", text, c, err)
		}
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "no <configuration>",
		"<configuration>\n<property>":       "line 2",
		"<project/>":                        "<project>",
		"<configuration/><property/>":       "move it inside",
		including("core-site.xml"):          "includes itself",
		including("absent.xml"):             "absent.xml, which does not exist",
		including("http://127.0.0.1/x.xml"): "only local files",
	} {
		_, err := load(t, map[string]string{"core-site.xml": text})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "core-site.xml") {
			t.Errorf("%q: got %v, want the file's name and %q", text, err, want)
		}
	}
}

func including(href string) string {
	return `<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="` + href + `"/></configuration>`
}

func TestMissingDirectoryIsAnError(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	if _, err := conf.Load(func(string) string { return absent }, conf.Core); err == nil {
		t.Error("no error")
	}
}

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"${a}", "${${a}}", "${env.X:-${a}}", "${", "${}", "$${a }"} {
		f.Add(seed, "x${a}")
		f.Add(seed, "a")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		c := conf.New(func(string) string { return "" })
		c.Set("a", value)
		before, _, _ := strings.Cut(text, "$")
		if got := c.Expand(text); !strings.HasPrefix(got, before) || !strings.Contains(text, "${") && got != text {
			t.Errorf("%q with a=%q gives %q", text, value, got)
		}
	})
}

func FuzzSiteFile(f *testing.F) {
	f.Add(`<configuration><property><name>a</name><value>${b}</value><final>true</final></property>` +
		`<property name="b" value="${a}"/></configuration>`)
	f.Add(including("core-site.xml"))
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, `href="/`) || strings.Contains(text, "..") {
			return // The machine's own files are not the test's to read.
		}
		c, err := load(t, map[string]string{"core-site.xml": text})
		if err != nil {
			if !strings.Contains(err.Error(), "core-site.xml") {
				t.Errorf("the error does not name the file: %v", err)
			}
			return
		}
		for _, name := range c.Names() {
			if _, ok := c.Lookup(name); !ok {
				t.Errorf("%q is listed, and has no value", name)
			}
		}
	})
}
