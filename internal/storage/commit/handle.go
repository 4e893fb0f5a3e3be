package commit

import "fmt"

// A handle is the stored form of [File.Handle].
type handle struct {
	versioned

	// The name in the hidden sibling of the file, or of its upload's record.
	Staged string `json:"staged"`

	// On stores that rename: the file's version.
	Version string `json:"version,omitempty"`

	// On S3: the unfinished upload, and the ETags of its parts.
	Upload string   `json:"upload,omitempty"`
	Parts  []string `json:"parts,omitempty"`
}

func newFile(name string, size int64, h handle) (File, error) {
	data, err := encode(&h)
	return File{Name: name, Size: size, Handle: data}, err
}

func parseHandle(file File) (handle, error) {
	var h handle
	if err := decode(file.Handle, &h); err != nil {
		return h, fmt.Errorf("pending file %q: %w", file.Name, err)
	}
	if !validElement(h.Staged) {
		return h, fmt.Errorf("pending file %q does not say where it is", file.Name)
	}
	return h, nil
}
