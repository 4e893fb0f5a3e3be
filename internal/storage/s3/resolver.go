package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	s3api "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/heddle/heddle/internal/storage"
)

// credentialsVariable chooses a source that is never tried unasked.
const credentialsVariable = "HEDDLE_S3_CREDENTIALS"

type credentialSource string

const (
	fromChain credentialSource = ""
	// fromInstance has each process use the role of its own machine or pod.
	fromInstance credentialSource = "instance"
	// fromClient is fromInstance for this process, whose keys are then shipped.
	fromClient credentialSource = "client"
	anonymous  credentialSource = "anonymous"
)

// fetchTimeout bounds one walk along the chain, in which a person may have to answer a credential_process.
const fetchTimeout = 2 * time.Minute

// A Resolver finds settings and keys as AWS's tools do. Its buckets share their keys.
type Resolver struct {
	getenv        func(string) string
	profile, role *KeyCache
}

// NewResolver reads nothing yet. The SDK takes its rarer variables from the
// process's own environment, whatever getenv says.
func NewResolver(getenv func(string) string) *Resolver {
	r := &Resolver{getenv: getenv}
	r.profile, r.role = newKeyCache(Keys{}, r.fetchFromProfile), newKeyCache(Keys{}, r.fetchFromRole)
	return r
}

// Shipped returns the keys for settings that another process has exported.
// renew fetches that process's newer keys.
func (r *Resolver) Shipped(s Settings, renew func(context.Context) (Keys, error)) *KeyCache {
	switch s.Source {
	case anonymous:
		return nil
	case fromInstance:
		return r.role
	default:
		return newKeyCache(s.Keys, renew)
	}
}

// keys returns nil for anonymous access.
func (r *Resolver) keys(source credentialSource, fromProperties Keys) (*KeyCache, error) {
	switch source {
	case anonymous:
		return nil, nil
	case fromInstance, fromClient:
		return r.role, nil
	case fromChain:
	default:
		return nil, fmt.Errorf("%s must be %q, %q, %q or unset", credentialsVariable, fromInstance, fromClient, anonymous)
	}
	fromVariables, err := r.keysInVariables()
	if err != nil {
		return nil, err
	}
	for _, keys := range []Keys{fromProperties, fromVariables} {
		if keys.Access != "" && keys.Secret != "" {
			return newKeyCache(keys, nil), nil
		}
		if keys.Access != "" || keys.Secret != "" {
			return nil, errors.New("an S3 access key and its secret key must be set together")
		}
	}
	_, err = r.sourceProfile()
	return r.profile, err
}

func (r *Resolver) keysInVariables() (keys Keys, err error) {
	keys = Keys{Access: r.getenv("AWS_ACCESS_KEY_ID"), Secret: r.getenv("AWS_SECRET_ACCESS_KEY"), Token: r.getenv("AWS_SESSION_TOKEN")}
	if text := r.getenv("AWS_CREDENTIAL_EXPIRATION"); text != "" && keys.Token != "" {
		if keys.Expires, err = time.Parse(time.RFC3339, text); err != nil {
			return keys, fmt.Errorf("AWS_CREDENTIAL_EXPIRATION is %q, not a time such as 2026-01-31T15:04:05Z", text)
		}
	}
	return keys, nil
}

// load has the SDK read the environment and these files. It contacts nothing.
func load(ctx context.Context, files awsFiles, options ...func(*config.LoadOptions) error) (cfg aws.Config, _ error) {
	configPath, releaseConfig, err := files.config.open()
	if err != nil {
		return cfg, err
	}
	defer releaseConfig()
	credentialsPath, releaseCredentials, err := files.credentials.open()
	if err != nil {
		return cfg, err
	}
	defer releaseCredentials()
	return config.LoadDefaultConfig(ctx, append(options,
		config.WithSharedConfigFiles([]string{configPath}), config.WithSharedCredentialsFiles([]string{credentialsPath}),
		// The mode "auto", which a profile may set, would ask the instance metadata service.
		config.WithDefaultsMode(aws.DefaultsModeStandard),
		config.WithLogger(logging.Nop{}),
		useCommonEndpoint(&cfg),
	)...)
}

// useCommonEndpoint makes the endpoint for all services count for STS and SSO too,
// as in the AWS CLI. The SDK makes their clients before it has read that setting,
// and so would send AWS the tokens that are meant for another server.
//
//nolint:staticcheck // No newer option reaches those clients.
func useCommonEndpoint(loaded *aws.Config) func(*config.LoadOptions) error {
	return config.WithEndpointResolver(aws.EndpointResolverFunc(func(service, region string) (aws.Endpoint, error) {
		if loaded.BaseEndpoint == nil || hasOwnEndpoint(loaded, service) {
			return aws.Endpoint{}, &aws.EndpointNotFoundError{}
		}
		return aws.Endpoint{URL: *loaded.BaseEndpoint, SigningRegion: region, Source: aws.EndpointSourceCustom}, nil
	}))
}

// hasOwnEndpoint reports whether a setting for one service comes before the common one.
func hasOwnEndpoint(cfg *aws.Config, service string) bool {
	for _, source := range cfg.ConfigSources {
		switch source := source.(type) {
		case config.EnvConfig:
			if _, own, _ := source.GetServiceBaseEndpoint(context.Background(), service); own || source.BaseEndpoint != "" {
				return own
			}
		case config.SharedConfig:
			_, own, _ := source.GetServiceBaseEndpoint(context.Background(), service)
			return own
		}
	}
	return false
}

func (r *Resolver) profileName() string {
	return cmp.Or(r.getenv("AWS_PROFILE"), r.getenv("AWS_DEFAULT_PROFILE"), "default")
}

// loadProfile is load for the user's files and profile.
func (r *Resolver) loadProfile(ctx context.Context, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	files, err := readAWSFiles(r.getenv)
	if err != nil {
		return aws.Config{}, err
	}
	name := r.profileName()
	// Naming the profile also keeps the SDK from preferring a pod's role to it.
	cfg, err := load(ctx, files, append(options, config.WithSharedConfigProfile(name))...)
	if missing, ok := errors.AsType[config.SharedConfigProfileNotExistError](err); ok && missing.Profile == name {
		if name != "default" {
			return cfg, fmt.Errorf("AWS_PROFILE is %q, which is in neither of the AWS files", name)
		}
		return load(ctx, files, options...)
	}
	if errors.Is(err, config.AssumeRoleTokenProviderNotSetError{}) {
		return cfg, fmt.Errorf("the AWS profile %q has mfa_serial, which is not supported: use a credential_process that asks for the code", name)
	}
	if err != nil {
		return cfg, fmt.Errorf("read the AWS configuration: %w", err)
	}
	return cfg, nil
}

// readProfile is loadProfile without the credential chain.
func (r *Resolver) readProfile() (aws.Config, *config.SharedConfig, error) {
	cfg, err := r.loadProfile(context.Background(), config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	return cfg, profileIn(cfg), err
}

func profileIn(cfg aws.Config) *config.SharedConfig {
	for _, source := range cfg.ConfigSources {
		if profile, ok := source.(config.SharedConfig); ok {
			return &profile
		}
	}
	return &config.SharedConfig{}
}

// awsSettings returns what the AWS variables and files say for every bucket.
func (r *Resolver) awsSettings() (Settings, error) {
	cfg, profile, err := r.readProfile()
	if err != nil {
		return Settings{}, err
	}
	options := s3api.NewFromConfig(cfg).Options()
	s := Settings{
		Region:    cmp.Or(r.getenv("AWS_REGION"), r.getenv("AWS_DEFAULT_REGION"), options.Region),
		FIPS:      options.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled,
		DualStack: options.EndpointOptions.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled,
	}
	if ignore, _, _ := config.GetIgnoreConfiguredEndpoints(context.Background(), cfg.ConfigSources); !ignore {
		s.Endpoint = cmp.Or(r.getenv("AWS_ENDPOINT_URL_S3"), r.getenv("AWS_ENDPOINT_URL"), aws.ToString(options.BaseEndpoint))
	}
	s.Network, err = loadNetwork(r.getenv, cmp.Or(r.getenv("AWS_CA_BUNDLE"), profile.CustomCABundle))
	return s, err
}

func (r *Resolver) sourceProfile() (*config.SharedConfig, error) {
	_, p, err := r.readProfile()
	if err != nil {
		return nil, err
	}
	return sourceOf(p)
}

// sourceOf returns the profile at the start of the chain of roles. It fails
// if that names no keys, since the SDK would go on to the machine's role.
func sourceOf(p *config.SharedConfig) (*config.SharedConfig, error) {
	for p.Source != nil {
		p = p.Source
	}
	if !p.Credentials.HasKeys() &&
		cmp.Or(p.CredentialSource, p.WebIdentityTokenFile, p.SSOSessionName, p.SSOStartURL, p.LoginSession, p.CredentialProcess) == "" {
		return nil, fmt.Errorf("no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; "+
			"or set %s to %q or %q for a machine's or pod's role, or to %q", credentialsVariable, fromInstance, fromClient, anonymous)
	}
	return p, nil
}

// fetchFromProfile reads the files anew, as other programs put fresh keys there.
func (r *Resolver) fetchFromProfile(ctx context.Context) (Keys, error) {
	source, err := r.sourceProfile()
	if err != nil {
		return Keys{}, err
	}
	options := chainOptions()
	if source.CredentialSource != "Ec2InstanceMetadata" {
		options = append(options, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	cfg, err := r.loadProfile(ctx, options...)
	if err == nil {
		// A file that is being rewritten may have been empty this time.
		_, err = sourceOf(profileIn(cfg))
	}
	if err != nil {
		return Keys{}, err
	}
	keys, err := retrieve(ctx, cfg)
	if err != nil {
		return keys, fmt.Errorf("get the keys of the AWS profile %q: %w", r.profileName(), err)
	}
	return keys, nil
}

func chainOptions() []func(*config.LoadOptions) error {
	return []func(*config.LoadOptions) error{
		config.WithDefaultRegion(defaultRegion),
		// Each fetch has a client of its own, which is to leave no connection behind.
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.DisableKeepAlives = true })),
	}
}

func retrieve(ctx context.Context, cfg aws.Config) (Keys, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	got, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		if strings.Contains(err.Error(), "parse failed of process output") {
			// The SDK quotes the output, which may hold a secret.
			err = errors.New("credential_process did not print the JSON that AWS specifies")
		}
		return Keys{}, err
	}
	keys := Keys{Access: got.AccessKeyID, Secret: got.SecretAccessKey, Token: got.SessionToken}
	if got.CanExpire {
		keys.Expires = got.Expires.UTC()
	}
	if keys.ExpiredAt(time.Now()) {
		return Keys{}, expiredError(keys)
	}
	return keys, nil
}

func expiredError(keys Keys) error {
	if keys.Expires.IsZero() {
		return storage.ErrCredentialsExpired
	}
	return fmt.Errorf("%w at %s", storage.ErrCredentialsExpired, keys.Expires.UTC().Format(time.RFC3339))
}
