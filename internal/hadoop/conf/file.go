package conf

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Property is as a file has it, with its references unexpanded.
type Property struct {
	Name  string `xml:"name"`
	Value string `xml:"value"`
	Final bool   `xml:"final,omitempty"`
}

// ReadProperties returns those of a file and of the files that it includes, in order.
func ReadProperties(name string) ([]Property, error) { return readFile(name, nil) }

// Marshal returns a site file.
func Marshal(properties []Property) []byte {
	file := struct {
		XMLName    xml.Name   `xml:"configuration"`
		Properties []Property `xml:"property"`
	}{Properties: properties}
	data, _ := xml.MarshalIndent(file, "", "  ") // No string makes it fail.
	return []byte(xml.Header + string(data) + "\n")
}

// An element is a <configuration>, a <property>, an <xi:include> or its
// <xi:fallback>. A property's parts may be children or attributes.
type element struct {
	XMLName   xml.Name
	Name      string    `xml:"name"`
	Value     string    `xml:"value"`
	Final     string    `xml:"final"`
	NameAttr  string    `xml:"name,attr"`
	ValueAttr string    `xml:"value,attr"`
	FinalAttr string    `xml:"final,attr"`
	Href      string    `xml:"href,attr"`
	Children  []element `xml:",any"`
}

// readFile returns a file's properties in order. Parents are the files through
// which it is being included.
func readFile(name string, parents []string) ([]Property, error) {
	if slices.Contains(parents, name) {
		return nil, fmt.Errorf("%s includes itself", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	root, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if tag := root.XMLName.Local; tag != "configuration" && (tag != "property" || parents == nil) {
		return nil, fmt.Errorf("%s: the outermost element is <%s>, not <configuration>", name, tag)
	}
	return root.properties(append(slices.Clip(parents), name))
}

func decode(r io.Reader) (element, error) {
	decoder := xml.NewDecoder(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	decoder.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToUpper(label), "UTF-16") {
			return r, nil // decoded already, by its byte-order mark
		}
		encoding, _ := ianaindex.IANA.Encoding(label)
		if encoding == nil {
			return nil, errors.New("unknown encoding: save the file as UTF-8")
		}
		return encoding.NewDecoder().Reader(r), nil
	}
	var root, extra element
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return root, errors.New("no <configuration> element")
	} else if err != nil {
		return root, err
	}
	switch err := decoder.Decode(&extra); {
	case err == nil:
		return root, fmt.Errorf("a <%s> element follows </%s>: move it inside", extra.XMLName.Local, root.XMLName.Local)
	case !errors.Is(err, io.EOF):
		return root, err
	}
	return root, nil
}

// properties flattens e, which lies in the last of files.
func (e element) properties(files []string) ([]Property, error) {
	switch e.XMLName.Local {
	case "property":
		name := strings.TrimSpace(cmp.Or(e.Name, e.NameAttr))
		if name == "" {
			return nil, nil
		}
		return []Property{{name, cmp.Or(e.Value, e.ValueAttr), strings.TrimSpace(cmp.Or(e.Final, e.FinalAttr)) == "true"}}, nil
	case "include":
		return e.include(files)
	}
	var all []Property
	for _, child := range e.Children {
		properties, err := child.properties(files)
		if err != nil {
			return nil, err
		}
		all = append(all, properties...)
	}
	return all, nil
}

func (e element) include(files []string) ([]Property, error) {
	parent, name := files[len(files)-1], e.Href
	if u, err := url.Parse(name); err == nil && u.Scheme != "" {
		if u.Scheme != "file" {
			return nil, fmt.Errorf("%s includes %q: only local files can be included", parent, name)
		}
		name = u.Path
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(parent), name)
	}
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		for _, child := range e.Children {
			if child.XMLName.Local == "fallback" {
				return child.properties(files)
			}
		}
		return nil, fmt.Errorf("%s includes %s, which does not exist", parent, name)
	}
	return readFile(name, files)
}
