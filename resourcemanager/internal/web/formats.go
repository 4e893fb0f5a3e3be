package web

import (
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

var formats = template.FuncMap{
	"bytes":    func(n int64) string { return units.Bytes(n).String() },
	"cpus":     func(n int64) string { return units.CPUs(n).String() },
	"comma":    humanize.Comma,
	"percent":  func(share float64) string { return fmt.Sprintf("%d%%", int(100*clamp(share)+1e-9)) },
	"fraction": func(share float64) string { return fmt.Sprintf("%.6g%%", 100*share) },
	"describe": units.Describe,
	"granted":  units.DescribeGranted,
	"used":     units.DescribeUsed,
	"counted":  func(n uint32, noun string) string { return fmt.Sprint(n, " ", english.PluralWord(int(n), noun, "")) },
	"headline": func(text string) string { return cutLine(text)[0] },
	"detail":   func(text string) string { return cutLine(text)[1] },
	"width":    width,
	"share":    share,
	"state":    stateName,
	"millis":   millis,
	"ago":      func(t *timestamppb.Timestamp) string { return humanize.Time(t.AsTime()) },
	"until": func(t *timestamppb.Timestamp) string {
		return max(time.Until(t.AsTime()), 0).Truncate(time.Second).String()
	},
	"instant":  func(t *timestamppb.Timestamp) string { return t.AsTime().Format(time.RFC3339) },
	"elapsed":  elapsed,
	"progress": progress,
	"appPath":  appPath,
	"nodePath": func(name string) string { return "/nodes/" + url.PathEscape(name) },
}

// cutLine parts a message's first line from the rest, which is most often a traceback.
func cutLine(text string) [2]string {
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return [2]string{first, rest}
}

// clamp also turns NaN into zero.
func clamp(share float64) float64 {
	if share > 0 {
		return min(share, 1)
	}
	return 0
}

func share(part, whole int64) float64 { return clamp(float64(part) / float64(whole)) }

// width is a share as an SVG length.
func width(share float64) string { return fmt.Sprintf("%.2f%%", 100*clamp(share)) }

func stateName(state protoreflect.Enum) string {
	_, name, _ := strings.Cut(fmt.Sprint(state), "_STATE_")
	return strings.ToLower(name)
}

func millis(n int64) string {
	switch d := time.Duration(n) * time.Millisecond; {
	case d < time.Second:
		return d.String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

func elapsed(app *heddlev1.Application) string {
	end := time.Now()
	if app.GetEnded() != nil {
		end = app.GetEnded().AsTime()
	}
	return millis(max(end.Sub(app.GetSubmitted().AsTime()).Milliseconds(), 0))
}

func progress(app *heddlev1.Application) float64 {
	if app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED {
		return 1
	}
	return clamp(app.GetSummary().GetProgress())
}

func underway(app *heddlev1.Application) bool {
	return app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_PENDING ||
		app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_RUNNING
}

func appPath(id string) string { return "/apps/" + url.PathEscape(id) }

// at is for positions in a report, which may be wrong: any program can write one.
func at[T any](items []T, position uint32) (item T) {
	if uint64(position) < uint64(len(items)) {
		return items[position]
	}
	return item
}
