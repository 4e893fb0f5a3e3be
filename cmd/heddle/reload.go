package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/cluster/service"
)

// A configFile is a service's, which it reads again on SIGHUP.
type configFile[Config any] struct {
	path    string
	load    func(path string) (Config, error)
	started Config
	hangups chan os.Signal
	level   slog.LevelVar
	log     *slog.Logger
}

// logger makes the service's logger, which follows f.level.
func (f *configFile[Config]) logger(config service.LogConfig) (_ *slog.Logger, err error) {
	f.level.Set(config.Level)
	f.log, err = config.LoggerAt(os.Stderr, &f.level)
	return f.log, err
}

// follow calls apply with each version of the file. That puts the settings which it
// has applied back as they were at the start, so any that still differ need a restart.
func (f *configFile[Config]) follow(ctx context.Context, apply func(next *Config)) {
	for last := f.started; ; {
		select {
		case <-f.hangups:
		case <-ctx.Done():
			return
		}
		next, err := f.load(f.path)
		if err != nil {
			f.log.Error("keeping the configuration as it was", "error", err)
			continue
		}
		changed := cmp.Or(strings.Join(changedKeys(last, next), ","), "nothing")
		last = next
		apply(&next)
		line := slog.NewRecord(time.Now(), slog.LevelInfo, "configuration reloaded", 0)
		line.Add("changed", changed)
		if keys := changedKeys(f.started, next); len(keys) > 0 {
			line.Level = slog.LevelWarn
			line.Add("needRestart", strings.Join(keys, ","))
		}
		_ = f.log.Handler().Handle(ctx, line) // It is written at any level, and there is nowhere to say that it failed.
	}
}

func changedKeys[Config any](before, after Config) (keys []string) {
	for field, value := range reflect.ValueOf(before).Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if key != "" && key != "-" && !reflect.DeepEqual(value.Interface(), reflect.ValueOf(after).FieldByIndex(field.Index).Interface()) {
			keys = append(keys, key)
		}
	}
	return keys
}
