// Package tally keeps counts by key in maps that do not grow with the keys that have come and gone.
package tally

// Add changes the count of key, and drops the key once that is zero.
func Add[K comparable, N ~int | ~int64](counts map[K]N, key K, change N) {
	counts[key] += change
	if counts[key] == 0 {
		delete(counts, key)
	}
}
