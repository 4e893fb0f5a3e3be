package mapreduce

import (
	"github.com/heddle/heddle/internal/mr/format/hive"
	"github.com/heddle/heddle/internal/mr/format/table"
)

// HiveFolder returns "key=value" for [Output.Folder], escaped as Hive and Spark
// escape it. As there, an empty value gives the folder of nulls. Join several with "/".
func HiveFolder(key, value string) string { return hive.Folder(key, value) }

// A FolderColumn is what one key=value folder says: its Name, and its Text or
// that it is Null, with no escapes.
type FolderColumn = table.Constant

// FolderColumns returns those of the chunk's path, outermost first. The inputs
// that read rows fill a struct's fields from them.
func (c *Chunk) FolderColumns() []FolderColumn { return hive.Columns(c.Path) }
