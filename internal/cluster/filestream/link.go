package filestream

import "time"

const (
	// breakEven is the time to send a byte at 2 Gbit/s, which is about the speed at
	// which one core compresses ordinary text.
	breakEven = 4 * time.Nanosecond
	// maxLag is far more than a pause of either process, which thus changes nothing.
	maxLag = 50 * time.Millisecond
)

// A link tells from the times of writes whether compressing would save time.
//
// It sums how much longer they took than at the break-even rate. At 1 Gbit/s a
// chunk of 64 KiB takes 524 µs instead of 262, so the sum rises and the next chunks
// are compressed. The kernel goes on sending meanwhile, so time spent compressing
// is not spent in a write. If the link runs dry, writes return at once, the sum
// falls, and chunks go uncompressed again. So the sender compresses the share of
// chunks that it has time for.
type link struct{ lag time.Duration }

func (l *link) wrote(bytes int, took time.Duration) {
	l.lag = min(max(l.lag+took-time.Duration(bytes)*breakEven, -maxLag), maxLag)
}

func (l *link) slow() bool { return l.lag > 0 }
