package runs

import "github.com/klauspost/compress/s2"

// Compression says which blocks a Writer compresses. It never affects a digest.
type Compression int

const (
	// Auto compresses while samples shrink so much that time is saved even when
	// the file never leaves the page cache.
	Auto Compression = iota
	// Thrifty compresses while samples shrink at all noticeably. It is for when
	// scratch space is short or the data will not stay in the page cache.
	Thrifty
	// On tries every block.
	On
	// Off tries none.
	Off
)

const (
	// minSample is the smallest block that says anything about its successors.
	minSample = 1 << 10
	// maxPause bounds the blocks that pass between two samples.
	maxPause = 256
)

// A compressor decides from the data alone, never from timing.
type compressor struct {
	mode  Compression
	pause int // blocks skipped after the last disappointing sample
	skip  int // blocks still to skip
}

// shrink returns raw compressed into scratch, or nil to have it stored as it is.
func (c *compressor) shrink(scratch, raw []byte) []byte {
	if c.mode == Off || c.mode != On && len(raw) < minSample {
		return nil
	}
	if c.skip > 0 {
		c.skip--
		return nil
	}
	packed := s2.Encode(scratch, raw)
	if c.pays(len(packed), len(raw)) {
		c.pause = 0
	} else {
		c.pause = min(4*c.pause+4, maxPause)
		c.skip = c.pause
	}
	if len(packed) >= len(raw) {
		return nil
	}
	return packed
}

func (c *compressor) pays(packed, raw int) bool {
	switch c.mode {
	case Auto:
		return packed <= raw/8
	case Thrifty:
		return packed <= raw-raw/8
	default:
		return true
	}
}
