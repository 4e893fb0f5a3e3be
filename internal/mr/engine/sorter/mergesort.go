package sorter

// mergeSort orders entries with the custom comparator. A merge sort is stable,
// calls the comparator less often than a quicksort, and can stop half way.
func (o *ordering) mergeSort(entries, spare []entry) {
	if len(entries) < 2 {
		return
	}
	mid := len(entries) / 2
	o.mergeSort(entries[:mid], spare)
	if o.canceled(len(entries)) {
		return
	}
	o.mergeSort(entries[mid:], spare)
	if o.canceled(len(entries)) || o.compare(o.key(entries[mid-1]), o.key(entries[mid])) <= 0 {
		return
	}
	o.mergeHalves(entries, spare[:copy(spare, entries[:mid])], entries[mid:])
}

// mergeHalves merges left and right into dst, of which right is the tail.
func (o *ordering) mergeHalves(dst, left, right []entry) {
	i, j := 0, 0
	a, b := o.key(left[0]), o.key(right[0])
	for {
		if o.compare(a, b) <= 0 {
			dst[i+j] = left[i]
			i++
			if i == len(left) {
				return
			}
			o.records.lookAhead(left, i)
			a = o.key(left[i])
		} else {
			dst[i+j] = right[j]
			j++
			if j == len(right) {
				copy(dst[i+j:], left[i:])
				return
			}
			o.records.lookAhead(right, j)
			b = o.key(right[j])
		}
	}
}
