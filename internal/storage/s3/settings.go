package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/heddle/heddle/internal/hadoop/conf"
)

// credentialsVariable chooses a source that is never tried unasked.
const credentialsVariable = "HEDDLE_S3_CREDENTIALS"

type credentialSource string

const (
	fromKeys     credentialSource = ""
	fromInstance credentialSource = "instance"
	anonymous    credentialSource = "anonymous"
)

// Settings say how to reach one bucket.
type Settings struct {
	// Endpoint is a URL, or empty for AWS.
	Endpoint  string           `json:"endpoint,omitempty"`
	Region    string           `json:"region,omitempty"`
	PathStyle bool             `json:"pathStyle,omitempty"`
	Source    credentialSource `json:"source,omitempty"`
	Keys      Keys             `json:"keys,omitzero"`
	// Encryption is what Hadoop's settings ask for, and we cannot give.
	Encryption string `json:"encryption,omitempty"`
}

// Keys are static credentials.
type Keys struct {
	Access string `json:"access"`
	Secret string `json:"secret"`
	Token  string `json:"token,omitempty"`
}

// String keeps the keys out of whatever prints settings.
func (Keys) String() string { return "[hidden]" }

// LoadSettings prefers, as Hadoop does, its fs.s3a properties to the AWS
// variables, and those to the AWS files.
func LoadSettings(conf *conf.Config, getenv func(string) string, bucket string) (Settings, error) {
	s3a := func(name string) string {
		return cmp.Or(conf.Get("fs.s3a.bucket."+bucket+"."+name), conf.Get("fs.s3a."+name))
	}
	profile, err := loadProfile(getenv)
	if err != nil {
		return Settings{}, err
	}
	s := Settings{
		Endpoint:   cmp.Or(s3a("endpoint"), getenv("AWS_ENDPOINT_URL_S3"), getenv("AWS_ENDPOINT_URL"), profile.values["endpoint_url"]),
		Region:     cmp.Or(s3a("endpoint.region"), getenv("AWS_REGION"), getenv("AWS_DEFAULT_REGION"), profile.values["region"]),
		PathStyle:  strings.EqualFold(s3a("path.style.access"), "true"),
		Source:     credentialSource(getenv(credentialsVariable)),
		Encryption: cmp.Or(s3a("encryption.algorithm"), s3a("server-side-encryption-algorithm")),
	}
	if s.Endpoint != "" && !strings.Contains(s.Endpoint, "://") {
		scheme := "https://"
		if strings.EqualFold(s3a("connection.ssl.enabled"), "false") {
			scheme = "http://"
		}
		s.Endpoint = scheme + s.Endpoint
	}
	if _, err := s.url(); err != nil {
		return s, err
	}
	if s.Source == fromKeys && strings.HasSuffix(s3a("aws.credentials.provider"), ".AnonymousAWSCredentialsProvider") {
		s.Source = anonymous
	}
	switch s.Source {
	case fromInstance, anonymous:
		return s, nil
	case fromKeys:
		s.Keys, err = findKeys(profile,
			Keys{s3a("access.key"), s3a("secret.key"), s3a("session.token")},
			Keys{getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY"), getenv("AWS_SESSION_TOKEN")})
		return s, err
	}
	return s, fmt.Errorf("%s must be %q, %q or unset", credentialsVariable, fromInstance, anonymous)
}

func (s Settings) url() (*url.URL, error) {
	u, err := url.Parse(cmp.Or(s.Endpoint, "https://s3.amazonaws.com"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		// The text is not repeated, as it may hold a password.
		return nil, errors.New("the S3 endpoint must look like https://host:port, with no user or path")
	}
	return u, nil
}

func findKeys(profile awsProfile, given ...Keys) (Keys, error) {
	for _, keys := range given {
		if keys.Access != "" && keys.Secret != "" {
			return keys, nil
		}
		if keys.Access != "" || keys.Secret != "" {
			return Keys{}, errors.New("an S3 access key and its secret key must be set together")
		}
	}
	if profile.values["role_arn"] != "" {
		return Keys{}, errors.New(
			"AWS profiles that assume a role are not supported: use the variables from \"aws configure export-credentials --format env\"")
	}
	for _, provider := range profile.sources {
		value, err := provider.RetrieveWithCredContext(nil)
		if err != nil {
			return Keys{}, fmt.Errorf("%s: %w", provider.Filename, err)
		}
		if value.AccessKeyID != "" {
			return Keys{value.AccessKeyID, value.SecretAccessKey, value.SessionToken}, nil
		}
	}
	return Keys{}, fmt.Errorf("no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or %s to %q or %q",
		credentialsVariable, fromInstance, anonymous)
}

// An awsProfile is one profile's sections of the two AWS files.
type awsProfile struct {
	values  map[string]string
	sources []*credentials.FileAWSCredentials
}

func loadProfile(getenv func(string) string) (awsProfile, error) {
	name := cmp.Or(getenv("AWS_PROFILE"), "default")
	configSection := "profile " + name
	if name == "default" {
		configSection = name
	}
	profile := awsProfile{values: map[string]string{}}
	for _, source := range []struct{ variable, base, section string }{
		{"AWS_SHARED_CREDENTIALS_FILE", "credentials", name},
		{"AWS_CONFIG_FILE", "config", configSection},
	} {
		filename := getenv(source.variable)
		if home := getenv("HOME"); filename == "" && home != "" {
			filename = filepath.Join(home, ".aws", source.base)
		}
		data, err := os.ReadFile(filename)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return profile, err
		}
		file, err := ini.Load(data)
		if err != nil {
			// The parser's error quotes the line, which may hold a secret.
			return profile, fmt.Errorf("%s has a line that is neither [profile] nor key = value", filename)
		}
		if !file.HasSection(source.section) {
			continue
		}
		for key, value := range file.Section(source.section).KeysHash() {
			profile.values[key] = cmp.Or(profile.values[key], value)
		}
		profile.sources = append(profile.sources, &credentials.FileAWSCredentials{Filename: filename, Profile: source.section})
	}
	if len(profile.sources) == 0 && name != "default" {
		return profile, fmt.Errorf("AWS_PROFILE is %q, which is in neither of the AWS files", name)
	}
	return profile, nil
}
