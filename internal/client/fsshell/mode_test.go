package fsshell

import (
	"io/fs"
	"testing"
)

func FuzzMode(f *testing.F) {
	for _, seed := range []string{"755", "1777", "u+x,go-w", "a=rX", "+t", "u+s", ","} {
		f.Add(seed, uint16(0o644))
	}
	f.Fuzz(func(t *testing.T, text string, bits uint16) {
		change, err := parseMode(text)
		if err != nil {
			return
		}
		once := change(fileMode(uint64(bits)) | fs.ModeDir)
		if twice := change(once | fs.ModeDir); twice != once {
			t.Errorf("%q gives %v, and then %v", text, once, twice)
		}
	})
}
