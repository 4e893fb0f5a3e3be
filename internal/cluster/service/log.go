package service

import (
	"fmt"
	"io"
	"log/slog"
)

// LogConfig is the "log" section of a service's configuration.
type LogConfig struct {
	// Level is debug, info, warn or error.
	Level slog.Level `yaml:"level,omitempty"`
	// Format is text, the default, or json.
	Format string `yaml:"format,omitempty"`
}

// Logger makes a logger that writes to w.
func (c LogConfig) Logger(w io.Writer) (*slog.Logger, error) { return c.LoggerAt(w, c.Level) }

// LoggerAt is [LogConfig.Logger] with a level that may change.
func (c LogConfig) LoggerAt(w io.Writer, level slog.Leveler) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: level}
	switch c.Format {
	case "", "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	default:
		return nil, fmt.Errorf("log.format is %q, but must be text or json", c.Format)
	}
}
