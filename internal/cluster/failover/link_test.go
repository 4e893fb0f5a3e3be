package failover

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/internal/base/wake"
)

type recordedStream struct {
	grpc.BidiStreamingClient[int, int]
	ctx  context.Context
	sent chan int
}

func (s recordedStream) Context() context.Context { return s.ctx }

func (s recordedStream) Send(message *int) error {
	s.sent <- *message
	return nil
}

func TestOnALargeClusterNewsWaitsForTheAnswerToTheLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream, leader := recordedStream{ctx: t.Context(), sent: make(chan int, 10)}, new(Leader)
		items, news, heard := make(chan int, 10), make(chan struct{}, 1), make(chan struct{}, 1)
		link := Link[int, int]{
			Next: func() *int {
				count := len(items)
				for range count {
					<-items
				}
				return &count
			},
			Wake: news, Answered: func(count *int) bool { return *count > 0 },
		}
		tell := func() {
			items <- 1
			wake.Up(news)
		}
		const nothing = -1
		after := func(what string, step func(), want int) {
			step()
			synctest.Wait()
			got := nothing
			if len(stream.sent) > 0 {
				got = <-stream.sent
			}
			if got != want {
				t.Fatalf("after %s it sent %d items, want %d", what, got, want)
			}
		}
		after("the welcome", func() { go link.send(stream, leader, heard) }, 0)
		after("news", tell, 1)
		after("more news on a small cluster", tell, 1)
		leader.told.Store(4)
		after("the first news on a large one", tell, 1)
		after("more news", tell, nothing)
		after("yet more", tell, nothing)
		after("the answer", func() { wake.Up(heard) }, 2)
		after("news again", tell, nothing)
		after("no answer", func() { time.Sleep(4 * PeerHeartbeat) }, 1)
		after("a late answer", func() { wake.Up(heard) }, 0)
		after("news after a heartbeat", tell, 1)
	})
}
