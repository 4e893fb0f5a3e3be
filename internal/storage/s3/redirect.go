package s3

import (
	"cmp"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/heddle/heddle/internal/base/lazy"
)

var expectedRegion = lazy.Regexp(`expecting '([\w-]+)'`)

// redirected returns the route that an answer points to, or else r.
func (r route) redirected(answer refusal, bucket string) route {
	if answer.status/100 != 3 && answer.status != http.StatusBadRequest {
		return r
	}
	next := r
	next.region = cmp.Or(answer.header.Get("X-Amz-Bucket-Region"), r.region)
	if match := expectedRegion().FindStringSubmatch(answer.message); match != nil {
		next.region = match[1]
	}
	target := answer.location()
	if target == nil || r.endpoint == "" && next != r || !r.mayFollow(answer.status, target) {
		return next
	}
	host, bucketInHost := strings.CutPrefix(target.Host, bucket+".")
	return route{endpoint: target.Scheme + "://" + host, region: next.region, pathStyle: !bucketInHost}
}

// location returns where a redirect leads, or nil if it names no host.
func (r *refusal) location() *url.URL {
	target, err := url.Parse(r.header.Get("Location"))
	if err != nil || r.status/100 != 3 || target.Host == "" {
		return nil
	}
	return target
}

// mayFollow keeps a request with its provider, and within TLS. It carries a session
// token, data and perhaps a customer's key. And a gateway's sign-in page, to which
// a 302 or 303 leads, answers 200, which would pass for an object or a finished write.
func (r route) mayFollow(status int, target *url.URL) bool {
	from, err := url.Parse(cmp.Or(r.endpoint, "https://s3.amazonaws.com"))
	return err == nil && status != http.StatusFound && status != http.StatusSeeOther &&
		(target.Scheme == "https" || target.Scheme == from.Scheme) && providerOf(target) == providerOf(from)
}

// providerOf returns a host's registered domain, such as example.co.uk, or else the host itself.
func providerOf(u *url.URL) string {
	host := strings.ToLower(u.Hostname())
	if awsHost().MatchString(host) {
		return "AWS S3" // other names in its domains are customers'
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return host
	}
	domain, _ := publicsuffix.EffectiveTLDPlusOne(host)
	return cmp.Or(domain, host)
}
