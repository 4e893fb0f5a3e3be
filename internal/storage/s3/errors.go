package s3

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/heddle/heddle/internal/storage"
)

// A refusal is a server's answer that a request failed. Its text has only the
// code and the message, since the other parts can name the access key.
type refusal struct {
	status        int
	code, message string
	header        http.Header
}

func (r *refusal) Error() string {
	text := r.code + ": " + r.message
	if target := r.location(); target != nil {
		return fmt.Sprintf("%s (the redirect to %s://%s was not followed: if the bucket is there, make that the endpoint)",
			text, target.Scheme, target.Host)
	}
	if r.status == http.StatusForbidden {
		return fs.ErrPermission.Error() + ": " + text
	}
	return text
}

func (r *refusal) Is(target error) bool {
	return target == fs.ErrPermission && r.status == http.StatusForbidden
}

// An unreachableError is a request that got no whole answer.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// simplify takes the SDK's layers off an error.
func simplify(err error) error {
	if sending, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
			return fmt.Errorf("%w (name a private CA in AWS_CA_BUNDLE)", sending.Err)
		}
		return unreachableError{sending.Err}
	}
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || response.HTTPStatusCode() == 0 {
		return err
	}
	status := response.HTTPStatusCode()
	r := &refusal{status, fmt.Sprint(status), http.StatusText(status), response.Response.Header}
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		r.code, r.message = answer.ErrorCode(), answer.ErrorMessage()
	} else if status < 300 {
		r.message = "the answer is not S3's: " + response.Err.Error()
	}
	return r
}

// refusalIn returns the zero refusal if err is none.
func refusalIn(err error) refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return *r
	}
	return refusal{}
}

func httpStatus(err error) int { return refusalIn(err).status }

func wrapError(op string, p storage.Path, err error) error {
	switch refusalIn(err).code {
	case "NoSuchKey", "NoSuchUpload", "NotFound":
		err = fs.ErrNotExist
	}
	return storage.PathError(op, p, err)
}
