package s3

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/base/units"
)

// Settings say how to reach one bucket, from any machine.
type Settings struct {
	// Endpoint is a URL, or empty for AWS.
	Endpoint  string `json:"endpoint,omitempty"`
	Region    string `json:"region,omitempty"`
	PathStyle bool   `json:"pathStyle,omitempty"`
	FIPS      bool   `json:"fips,omitempty"`
	DualStack bool   `json:"dualStack,omitempty"`
	// PartSize, if set, is the size of every part of an upload but the last.
	PartSize int              `json:"partSize,omitempty"`
	Source   credentialSource `json:"source,omitempty"`
	// Keys are set only in what [Store.Export] returns.
	Keys Keys `json:"keys,omitzero"`
	Encryption
	Network
}

const partSizeVariable = "HEDDLE_S3_PART_SIZE"

// Settings returns those of a bucket, and its keys. As Hadoop does, it prefers
// the fs.s3a properties to the AWS variables, and those to the AWS files.
func (r *Resolver) Settings(property func(name string) string, bucket string) (Settings, *KeyCache, error) {
	s3a := bucketProperties(property, bucket)
	s, err := r.awsSettings()
	if err != nil {
		return s, nil, err
	}
	s.Endpoint, s.Region = cmp.Or(s3a("endpoint"), s.Endpoint), cmp.Or(s3a("endpoint.region"), s.Region)
	s.PathStyle = strings.EqualFold(s3a("path.style.access"), "true")
	s.FIPS = s.FIPS || strings.EqualFold(s3a("endpoint.fips"), "true")
	if s.Endpoint != "" && !strings.Contains(s.Endpoint, "://") {
		scheme := "https://"
		if strings.EqualFold(s3a("connection.ssl.enabled"), "false") {
			scheme = "http://"
		}
		s.Endpoint = scheme + s.Endpoint
	}
	if _, err := s.route(); err != nil {
		return s, nil, err
	}
	if s.PartSize, err = parsePartSize(r.getenv(partSizeVariable)); err != nil {
		return s, nil, err
	}
	if s.Encryption, err = EncryptionOf(property, bucket); err != nil {
		return s, nil, err
	}
	s.Source = credentialSource(r.getenv(credentialsVariable))
	if s.Source == fromChain && strings.HasSuffix(s3a("aws.credentials.provider"), ".AnonymousAWSCredentialsProvider") {
		s.Source = anonymous
	}
	keys, err := r.keys(s.Source, Keys{Access: s3a("access.key"), Secret: s3a("secret.key"), Token: s3a("session.token")})
	return s, keys, err
}

// bucketProperties returns a function that gives the first of some fs.s3a properties that is set.
func bucketProperties(property func(name string) string, bucket string) func(names ...string) string {
	return func(names ...string) (value string) {
		for _, prefix := range []string{"fs.s3a.bucket." + bucket + ".", "fs.s3a."} {
			for _, name := range names {
				value = cmp.Or(value, property(prefix+name))
			}
		}
		return value
	}
}

func parsePartSize(text string) (int, error) {
	if text == "" {
		return 0, nil
	}
	size, err := units.ParseBytes(text)
	if err != nil || size < 5<<20 || size > 1<<30 {
		return 0, fmt.Errorf("%s is %q, not a size from 5MiB to 1GiB", partSizeVariable, text)
	}
	return int(size), nil
}

// A route is where requests go, and the region that they are signed for.
type route struct {
	// endpoint is empty where the SDK is to derive it from the region.
	endpoint, region                      string
	pathStyle, plainHTTP, fips, dualStack bool
}

// awsHost matches AWS's names for S3, such as s3-fips.dualstack.us-east-2.amazonaws.com.
// Its groups are a prefix, as VPC endpoints have, "-fips", ".dualstack" and the region.
var awsHost = lazy.Regexp(`^(.+\.)?s3(-fips)?(\.dualstack)?(?:[.-]([a-z]{2}(?:-[a-z]+)+-\d+))?(?:\.vpce)?\.amazonaws\.com(?:\.cn)?$`)

const defaultRegion = "us-east-1"

// route returns the first route to try.
func (s Settings) route() (route, error) {
	r := route{region: cmp.Or(s.Region, defaultRegion), pathStyle: s.PathStyle, fips: s.FIPS, dualStack: s.DualStack}
	if s.Endpoint == "" {
		return r, nil
	}
	u, err := url.Parse(s.Endpoint)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		// The text is not repeated, as it may hold a password.
		return r, errors.New("the S3 endpoint must look like https://host:port, with no user or path")
	}
	host := strings.ToLower(u.Hostname())
	if name := awsHost().FindStringSubmatch(host); name != nil {
		r.region = cmp.Or(name[4], r.region)
		if name[1] == "" && u.Port() == "" {
			// Left to the SDK, the host follows the bucket to its region.
			r.plainHTTP, r.fips, r.dualStack = u.Scheme == "http", r.fips || name[2] != "", r.dualStack || name[3] != ""
			return r, nil
		}
	}
	bucketInHost := strings.Contains(host, ".amazonaws.com") || strings.HasSuffix(host, ".aliyuncs.com")
	return route{endpoint: u.Scheme + "://" + u.Host, region: r.region, pathStyle: s.PathStyle || !bucketInHost}, nil
}

// partSize returns the size of the part with an index. It grows, so that small
// files need little memory and large ones fit in 10,000 parts: about 490 GiB in
// all. Cloudflare R2 refuses an upload whose parts differ.
func (s Settings) partSize(index int) int {
	const first = 8 << 20
	if s.PartSize > 0 || strings.Contains(strings.ToLower(s.Endpoint), ".r2.cloudflarestorage.com") {
		return cmp.Or(s.PartSize, first)
	}
	return first << min(index/1000, 3)
}
