// Package prefetch asks the processor to load memory that will soon be read. It
// changes no result, and does nothing where there is no assembly for it.
package prefetch
