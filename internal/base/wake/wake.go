// Package wake tells a goroutine that there is news for it.
package wake

// Up puts a signal in c, which has room for one, unless one waits there already.
func Up(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
