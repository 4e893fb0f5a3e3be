package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/internal/remote"
)

const (
	// failoverTimeout outlasts a failover.
	failoverTimeout = time.Minute
	// firstContactTimeout is for a lone NameNode that has never answered,
	// whose address is most likely wrong.
	firstContactTimeout = 2 * time.Second
	// warnAfter is how long we wait before saying what for.
	warnAfter = 3 * time.Second
)

var (
	errErasureCoded = errors.New("erasure-coded files are not supported: use a directory with replication")
	errKerberos     = errors.New("this HDFS needs Kerberos: set HADOOP_CONF_DIR to the folder of its core-site.xml and hdfs-site.xml")
)

// A javaException is a server's answer, from either of our two clients.
type javaException interface {
	error
	Exception() string
	Message() string
}

func exceptionClass(e javaException) string {
	return e.Exception()[strings.LastIndexByte(e.Exception(), '.')+1:]
}

func isException(err error, class string) bool {
	e, ok := errors.AsType[javaException](err)
	return ok && e.Exception() == class
}

// A nameNodeError has the NameNode's words, without its stack trace, and
// matches the error that a local disk would give.
type nameNodeError struct {
	text string
	kind error
}

func (e *nameNodeError) Error() string { return e.text }
func (e *nameNodeError) Unwrap() error { return e.kind }

func wrapError(op string, p storage.Path, err error) error {
	return storage.PathError(op, p, reword(err))
}

func reword(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	e, ok := errors.AsType[javaException](err)
	if !ok {
		return err
	}
	text, _, _ := strings.Cut(e.Message(), "\n")
	var kind error
	switch class := exceptionClass(e); {
	case strings.Contains(e.Message(), "SIMPLE authentication is not enabled"): // Hadoop has no class of its own for this.
		return errKerberos
	case strings.HasPrefix(e.Exception(), "heddle."): // The text is ours.
	case e.Exception() == ipc.InvalidToken:
		text = "the delegation token has expired or been cancelled: " + text
	case class == "FileNotFoundException":
		kind = fs.ErrNotExist
	case class == "FileAlreadyExistsException":
		kind = fs.ErrExist
	case class == "ParentNotDirectoryException":
		kind = syscall.ENOTDIR
	case strings.Contains(class, "Quota") && strings.HasSuffix(class, "ExceededException"):
		kind, text = syscall.EDQUOT, class+": "+text
	case class == "AccessControlException":
		kind = fs.ErrPermission
	default:
		text = class + ": " + text
	}
	return &nameNodeError{text, kind}
}

// temporary reports whether err may go away by itself. The client library gives
// DataNodes' failures no type, so whatever is not an answer counts.
func temporary(err error) bool {
	if e, ok := errors.AsType[javaException](err); ok {
		class := exceptionClass(e)
		return e.Exception() == ipc.Unreachable || class == "StandbyException" ||
			class == "RetriableException" || class == "ObserverRetryOnActiveException"
	}
	return err != nil && !slices.ContainsFunc([]error{
		fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid, syscall.ENOTDIR, syscall.EISDIR,
		errErasureCoded, errBeingWritten, storage.ErrChanged, sasl.ErrNoCommonProtection, context.Canceled,
	}, func(answer error) bool { return errors.Is(err, answer) })
}

// retry repeats try while the name service is out of reach.
func (h *Store) retry(ctx context.Context, try func() error) error {
	start, warned := time.Now(), false
	for pauses := remote.Pauses(2); ; {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := try()
		if !temporary(err) {
			return err
		}
		timeout := failoverTimeout
		if len(h.settings.NameNodes) == 1 && h.connection.Load() == nil {
			timeout = firstContactTimeout
		}
		switch waited := time.Since(start); {
		case waited > timeout:
			return fmt.Errorf("no active NameNode at %s: %w", strings.Join(h.settings.NameNodes, ", "), reword(err))
		case waited > warnAfter && !warned:
			warned = true
			slog.Warn("waiting for an active NameNode", "addresses", h.settings.NameNodes, "error", reword(err))
		}
		if err := retry.Sleep(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
}
