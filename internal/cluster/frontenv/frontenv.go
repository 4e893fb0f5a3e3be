// Package frontenv names the variables that a NodeManager adds for a container whose launch names a front.
package frontenv

// The variables.
const (
	// Cache is a folder that the user's containers share, laid out by package sharedcache. Its holders are containers.
	Cache = "HEDDLE_CACHE"
	// CacheLimit is the node's cacheLimit, in bytes.
	CacheLimit = "HEDDLE_CACHE_LIMIT"
	// Input is the file with what the front has for the container's program, if the container was started through it.
	Input = "HEDDLE_INPUT"
)
