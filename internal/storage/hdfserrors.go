package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/storage/namenode"
)

const (
	// nameNodePatience outlasts a failover.
	nameNodePatience = time.Minute
	// firstContactPatience is for a lone NameNode that has never answered,
	// whose address is most likely wrong.
	firstContactPatience = 2 * time.Second
	// silentWait is how long we wait before saying what for.
	silentWait = 3 * time.Second
)

var errErasureCoded = errors.New("erasure-coded files are not supported: use a directory with replication")

// A javaException is a server's answer, from either of our two clients.
type javaException interface {
	error
	Exception() string
	Message() string
}

func exceptionClass(e javaException) string {
	return e.Exception()[strings.LastIndexByte(e.Exception(), '.')+1:]
}

// A nameNodeError has the NameNode's words, without its stack trace, and
// matches the error that a local disk would give.
type nameNodeError struct {
	text string
	kind error
}

func (e *nameNodeError) Error() string { return e.text }
func (e *nameNodeError) Unwrap() error { return e.kind }

func hdfsError(op string, p Path, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	e, ok := errors.AsType[javaException](err)
	if !ok {
		return pathError(op, p, err)
	}
	text, _, _ := strings.Cut(e.Message(), "\n")
	var kind error
	switch class := exceptionClass(e); {
	case needsKerberos(err):
		return pathError(op, p, errKerberos)
	case class == "FileNotFoundException":
		kind = fs.ErrNotExist
	case class == "FileAlreadyExistsException":
		kind = fs.ErrExist
	case class == "ParentNotDirectoryException":
		kind = syscall.ENOTDIR
	case class == "AccessControlException":
		kind = fs.ErrPermission
	default:
		text = class + ": " + text
	}
	return pathError(op, p, &nameNodeError{text, kind})
}

// needsKerberos goes by the text, for Hadoop has no class of its own for it.
func needsKerberos(err error) bool {
	e, ok := errors.AsType[javaException](err)
	return ok && strings.Contains(e.Message(), "SIMPLE authentication is not enabled")
}

// passing reports whether err may go away by itself. The client library gives
// connection failures no type, so whatever is not an answer counts.
func passing(err error) bool {
	if e, ok := errors.AsType[javaException](err); ok {
		class := exceptionClass(e)
		return class == "StandbyException" || class == "RetriableException" || class == "ObserverRetryOnActiveException"
	}
	for _, answer := range []error{
		fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid, syscall.ENOTDIR, syscall.EISDIR,
		errErasureCoded, namenode.ErrBeingWritten, ErrChanged, context.Canceled,
	} {
		if errors.Is(err, answer) {
			return false
		}
	}
	return err != nil
}

// retry repeats try while the name service is out of reach.
func (h *hdfsStore) retry(ctx context.Context, try func() error) error {
	start, told := time.Now(), false
	for tries := 0; ; tries++ {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := try()
		if !passing(err) {
			return err
		}
		patience := nameNodePatience
		if len(h.settings.NameNodes) == 1 && h.connection.Load() == nil {
			patience = firstContactPatience
		}
		switch waited := time.Since(start); {
		case waited > patience:
			return fmt.Errorf("no active NameNode at %s: %w", strings.Join(h.settings.NameNodes, ", "), err)
		case waited > silentWait && !told:
			told = true
			slog.Warn("waiting for an active NameNode", "addresses", h.settings.NameNodes, "error", err)
		}
		if err := pause(ctx, tries); err != nil {
			return err
		}
	}
}
