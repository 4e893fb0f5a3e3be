package consensus

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// repeatAfter spaces out a warning that Raft gives many times a second for as
// long as a peer is down.
const repeatAfter = 10 * time.Second

func raftLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	logger.RegisterSink(&sink{log: log, warned: map[string]time.Time{}})
	return logger
}

// A sink passes Raft's log to ours. What Raft calls an error is mostly a peer
// being down, and what it calls information is of use only in debugging.
type sink struct {
	log    *slog.Logger
	mu     sync.Mutex
	warned map[string]time.Time
}

func (s *sink) Accept(_ string, raftLevel hclog.Level, message string, args ...any) {
	level := slog.LevelDebug
	if raftLevel >= hclog.Warn && s.isNews(message) {
		level = slog.LevelWarn
	}
	if !s.log.Enabled(context.Background(), level) {
		return
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if format, ok := arg.(hclog.Format); ok && len(format) > 0 {
			args[i] = fmt.Sprintf(fmt.Sprint(format[0]), format[1:]...)
		}
	}
	s.log.Log(context.Background(), level, "raft: "+message, args...)
}

func (s *sink) isNews(message string) bool {
	const remembered = 100 // A few of Raft's messages hold numbers.
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.warned[message]) < repeatAfter {
		return false
	}
	if len(s.warned) >= remembered {
		clear(s.warned)
	}
	s.warned[message] = time.Now()
	return true
}
