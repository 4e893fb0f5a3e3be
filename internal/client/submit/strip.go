package submit

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"strings"
)

// maxKeptBytes bounds the unloaded sections that stay. A linker leaves only names and comments there.
const maxKeptBytes = 64 << 10

// stripped returns an executable without its symbol table and debug sections, which are a third of what
// "go build" writes. Stack traces and profiles need neither. Anything but a 64-bit little-endian ELF file
// as a linker left it is returned whole, since a program may read data that was added to its own file.
//
//	before:  header | loaded segments | .debug_info ... .symtab .strtab .shstrtab
//	after:   header | loaded segments | .shstrtab | section table
//
// The new table has empty entries for the sections that went, so the others keep their numbers.
func stripped(whole *io.SectionReader) *io.SectionReader {
	file, err := elf.NewFile(whole)
	if err != nil || file.Class != elf.ELFCLASS64 || file.Data != elf.ELFDATA2LSB {
		return whole
	}
	var header elf.Header64
	table := make([]elf.Section64, len(file.Sections))
	if !readAt(whole, 0, &header) || int(header.Shnum) != len(table) || int(header.Shentsize) != binary.Size(elf.Section64{}) ||
		!readAt(whole, header.Shoff, table) {
		return whole
	}
	loaded := header.Phoff + uint64(header.Phnum)*uint64(header.Phentsize)
	for _, segment := range file.Progs {
		loaded = max(loaded, segment.Off+segment.Filesz)
	}

	var tail []byte
	end := max(loaded, header.Shoff+uint64(binary.Size(table)))
	for i, section := range table {
		if elf.SectionType(section.Type) == elf.SHT_NOBITS || section.Off+section.Size <= loaded {
			continue
		}
		end = max(end, section.Off+section.Size)
		if isForDebuggers(file.Sections[i].Name) {
			table[i] = elf.Section64{}
			continue
		}
		if section.Size > maxKeptBytes-uint64(len(tail)) {
			return whole
		}
		content := make([]byte, section.Size)
		if !readAt(whole, section.Off, content) {
			return whole
		}
		table[i].Off = loaded + uint64(len(tail))
		tail = append(tail, content...)
	}
	tail = append(tail, make([]byte, -(loaded+uint64(len(tail)))%8)...)
	header.Shoff = loaded + uint64(len(tail))
	// Values of a fixed size always encode.
	tail, _ = binary.Append(tail, binary.LittleEndian, table)
	head, _ := binary.Append(nil, binary.LittleEndian, header)
	size := int64(loaded) + int64(len(tail))
	if end != uint64(whole.Size()) || loaded < uint64(len(head)) || size >= whole.Size() {
		return whole
	}
	return io.NewSectionReader(patched{whole, head, tail, int64(loaded)}, 0, size)
}

func isForDebuggers(section string) bool {
	return strings.HasPrefix(section, ".debug_") || slices.Contains([]string{".symtab", ".strtab"}, section)
}

func readAt(file *io.SectionReader, offset uint64, into any) bool {
	return offset <= uint64(file.Size()) &&
		binary.Read(io.NewSectionReader(file, int64(offset), file.Size()), binary.LittleEndian, into) == nil
}

// patched is a file with head in the place of its first bytes, and tail in the place of those from tailOffset on.
// It is read only up to the end of tail.
type patched struct {
	file       io.ReaderAt
	head, tail []byte
	tailOffset int64
}

func (p patched) ReadAt(data []byte, offset int64) (int, error) {
	n, err := p.file.ReadAt(data, offset)
	if offset < int64(len(p.head)) {
		copy(data[:n], p.head[offset:])
	}
	if from := max(offset, p.tailOffset); from < offset+int64(n) {
		copy(data[from-offset:n], p.tail[from-p.tailOffset:])
	}
	return n, err
}
