// Package frontenv has what passes between a NodeManager and a container whose launch names a front.
package frontenv

// The variables that the node adds.
const (
	// Cache is a folder that the user's containers share, laid out by package sharedcache. Its holders are containers.
	Cache = "HEDDLE_CACHE"
	// CacheLimit is the node's cacheLimit, in bytes.
	CacheLimit = "HEDDLE_CACHE_LIMIT"
	// Input is the file with what the front has for the container's program, if the container was started through it.
	Input = "HEDDLE_INPUT"
	// ServedDirs lists, with commas, the application's served folder in each usable work directory. The container's own is first.
	ServedDirs = "HEDDLE_SERVED_DIRS"
)

// Unprepared is the exit status of such a container if it fails before the user's program starts. If its work
// directory then proves full or faulty, the node takes the blame.
const Unprepared = 125
