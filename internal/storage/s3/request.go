package s3

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	s3api "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/cenkalti/backoff/v5"

	"github.com/heddle/heddle/internal/base/retry"
)

const (
	maxTries     = 10
	maxRedirects = 4
	// maxThrottled is how long one request may be told to slow down. It is less
	// than the time after which a silent task is stopped.
	maxThrottled = 5 * time.Minute
	// throttleNotice is how long a request is throttled before the log says so.
	throttleNotice = 10 * time.Second
)

type option = func(*s3api.Options)

// call is [Store.send] for a request with no body to rewind.
func call[In, Out any](ctx context.Context, s *Store, op func(context.Context, *In, ...option) (Out, error), in *In, options ...option,
) (out Out, _ error) {
	err := s.send(ctx, func(signed option) (err error) {
		out, err = op(ctx, in, append(options, signed)...)
		return err
	})
	return out, err
}

// send repeats a request until it has an answer that another try would not
// change. The SDK's retries would not do: they follow no bucket to its region,
// and count throttling among the failures.
func (s *Store) send(ctx context.Context, request func(option) error) error {
	var (
		route                   = *s.route.Load()
		failed, throttled       = pauses(time.Second), pauses(5 * time.Second)
		failures, redirects     int
		refused                 Keys
		start, throttlingLogged = time.Now(), false
	)
	for {
		keys, keysErr := s.keys.get(ctx, refused)
		if keys.Access == "" && keysErr != nil {
			return keysErr
		}
		err := simplify(request(func(o *s3api.Options) { configure(o, route, keys) }))
		if err == nil {
			return nil
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		answer, pause := refusalIn(err), time.Duration(0)
		switch next := route.redirected(answer, s.bucket); {
		case next != route && redirects < maxRedirects:
			redirects++
			if next.endpoint == s.route.Load().endpoint { // the other redirects are temporary
				s.route.Store(&next)
			}
			route = next
		case answer.throttles():
			waited := time.Since(start)
			if waited > maxThrottled {
				return fmt.Errorf("throttled for %v: %w", maxThrottled, err)
			} else if waited > throttleNotice && !throttlingLogged {
				throttlingLogged = true
				slog.Warn("waiting for S3 to accept requests again", "bucket", s.bucket, "error", err)
			}
			pause = throttled.NextBackOff()
		case answer.saysExpired(keys, time.Now()):
			// New keys may be on their way, so this takes as long as other failures.
			failures++
			if failures == maxTries {
				return errors.Join(fmt.Errorf("%w (%w)", expiredError(keys), err), keysErr)
			}
			refused, pause = keys, failed.NextBackOff()
		case isTransient(err) && failures+1 < maxTries:
			failures++
			pause = failed.NextBackOff()
		default:
			return err
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// pauses vary, so that the tasks of a job do not come back together.
func pauses(longest time.Duration) backoff.BackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, Multiplier: 2, RandomizationFactor: 0.5, MaxInterval: longest}
}

func configure(o *s3api.Options, r route, keys Keys) {
	o.Region, o.UsePathStyle, o.EndpointOptions.DisableHTTPS = r.region, r.pathStyle, r.plainHTTP
	if r.endpoint != "" {
		o.BaseEndpoint = &r.endpoint
	}
	if r.fips {
		o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
	}
	if r.dualStack {
		o.EndpointOptions.UseDualStackEndpoint = aws.DualStackEndpointStateEnabled
	}
	if keys.Access != "" {
		o.Credentials = credentials.NewStaticCredentialsProvider(keys.Access, keys.Secret, keys.Token)
	}
}

// throttles goes by the status too, since the answer to HEAD has no code.
func (r *refusal) throttles() bool {
	return r.status == http.StatusServiceUnavailable || r.status == http.StatusTooManyRequests || r.code == "SlowDown"
}

func (r *refusal) saysExpired(keys Keys, now time.Time) bool {
	switch {
	case !keys.Temporary():
		return false
	case slices.Contains([]string{"ExpiredToken", "TokenRefreshRequired", "InvalidToken", "InvalidAccessKeyId"}, r.code):
		return true
	case r.status == http.StatusBadRequest || r.status == http.StatusForbidden:
		return keys.ExpiredAt(now)
	}
	return false
}

func isTransient(err error) bool {
	if _, ok := errors.AsType[unreachableError](err); ok {
		return true
	}
	r := refusalIn(err)
	// The SDK has corrected its clock by the next try.
	return slices.Contains([]string{"InternalError", "RequestTimeout", "RequestTimeTooSkewed", "OperationAborted"}, r.code) ||
		r.status == http.StatusRequestTimeout || r.status >= 500 && r.status != http.StatusNotImplemented
}
