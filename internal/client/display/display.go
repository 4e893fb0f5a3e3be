// Package display shows an application's progress, warnings and summary to the user.
package display

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
)

// A Display tells the user about one job. It must be safe for concurrent use.
type Display interface {
	// Note and Warn pass on the client's own remarks.
	Note(text string)
	Warn(text string)
	// Status is called with each change in the job's status.
	Status(*heddlev1.Application)
	// End is called when the wait is over, with the last status if there is one.
	// The job need not have ended.
	End(*heddlev1.Application)
}

const (
	// plainInterval is the least time between two lines of progress in a log.
	plainInterval = time.Second
	// briefWait is how long a job may wait before that is worth a line. Every
	// job waits for a moment, for its first container.
	briefWait = 300 * time.Millisecond
)

// console is the standard display. On a terminal it redraws a block of lines
// below all else; elsewhere it adds a line now and then.
type console struct {
	w           io.Writer
	live, quiet bool

	mu    sync.Mutex
	shown map[string]bool // Notices, and reasons for waiting.
	// block is what the terminal's last lines show.
	block        []string
	lastProgress string
	progressAt   time.Time
	waiting      string
	waitTimer    *time.Timer
}

// New returns the standard display. A quiet one prints only warnings.
func New(w io.Writer, quiet bool) Display {
	return &console{w: w, live: cli.IsTerminal(w), quiet: quiet, shown: map[string]bool{}}
}

// NewPlain is [New] that never redraws, so that other output may share the terminal.
func NewPlain(w io.Writer, quiet bool) Display {
	return &console{w: w, quiet: quiet, shown: map[string]bool{}}
}

func (c *console) Note(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.quiet {
		c.draw(cli.Text(text)+"\n", c.block)
	}
}

func (c *console) Warn(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draw(warning(text), c.block)
}

func warning(text string) string { return "Warning: " + cli.Text(strings.TrimSpace(text)) + "\n" }

func (c *console) Status(app *heddlev1.Application) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var text strings.Builder
	for _, notice := range app.GetSummary().GetNotices() {
		if !c.shown[notice] && !strings.Contains(app.GetDiagnostics(), notice) {
			text.WriteString(warning(notice))
		}
		c.shown[notice] = true
	}
	var block []string
	switch {
	case c.quiet:
	case c.live:
		block = progressBlock(app)
	default:
		c.noteWaiting(Waiting(app))
		if line := progressLine(app); line != "" && line != c.lastProgress && !api.Ended(app) && time.Since(c.progressAt) >= plainInterval {
			c.lastProgress, c.progressAt = line, time.Now()
			text.WriteString(line + "\n")
		}
	}
	c.draw(text.String(), block)
}

// noteWaiting has a reason printed, once, if the job is still waiting a moment later.
func (c *console) noteWaiting(reason string) {
	c.waiting = reason
	if reason == "" || c.shown[withoutFigures(reason)] || c.waitTimer != nil {
		return
	}
	c.waitTimer = time.AfterFunc(briefWait, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waitTimer = nil
		if c.waiting != "" && !c.shown[withoutFigures(c.waiting)] {
			c.shown[withoutFigures(c.waiting)] = true
			c.draw(waitingLine(c.waiting)+"\n", nil)
		}
	})
}

// withoutFigures is a reason without its figures, which may change from moment to moment.
func withoutFigures(reason string) string {
	return strings.Join(strings.FieldsFunc(reason, func(r rune) bool { return r == '.' || unicode.IsDigit(r) }), "")
}

func (c *console) End(app *heddlev1.Application) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting = ""
	var text strings.Builder
	if api.Succeeded(app) && !c.quiet {
		_ = WriteSummary(&text, app.GetSummary()) // A builder cannot fail.
		for _, line := range Diagnoses(app) {
			fmt.Fprintln(&text, line)
		}
		fmt.Fprintf(&text, "%s succeeded in %s\n", app.GetId(), cli.Duration(app.GetEnded().AsTime().Sub(app.GetSubmitted().AsTime())))
	}
	c.draw(text.String(), nil)
}

// draw replaces the terminal's block with lasting text and a new block.
func (c *console) draw(text string, block []string) {
	var out strings.Builder
	if len(c.block) > 0 {
		fmt.Fprintf(&out, "\r\x1b[%dA\x1b[J", len(c.block))
	}
	out.WriteString(text)
	if len(block) > 0 {
		block = fold(block, c.width())
		// Wrapping is off meanwhile: wide letters would add lines that go uncounted.
		fmt.Fprintf(&out, "\x1b[?7l%s\n\x1b[?7h", strings.Join(block, "\n"))
	}
	c.block = block
	if out.Len() > 0 {
		_, _ = io.WriteString(c.w, out.String()) // A job does not fail because its display does.
	}
}

func (c *console) width() int {
	if file, ok := c.w.(*os.File); ok {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 80
}
