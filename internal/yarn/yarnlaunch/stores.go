package yarnlaunch

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/multistore"
)

const s3Prefix = "fs.s3a."

// jobSettingsFiles are the resources in which MapReduce and Spark ship a job's settings.
var jobSettingsFiles = []string{"job.xml", "__spark_conf__/__spark_hadoop_conf__.xml"}

// keyVariables lead to S3 keys.
var keyVariables = []string{
	"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CREDENTIAL_EXPIRATION", "AWS_PROFILE", "AWS_DEFAULT_PROFILE",
	"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "HOME", "HEDDLE_S3_CREDENTIALS", multistore.SettingsVariable,
}

// storeEnvironment describes the stores to the launcher. Keys come from the job's own variables alone.
func storeEnvironment(inherited, job map[string]string) func(string) string {
	return func(name string) string {
		fromJob := slices.Contains(keyVariables, name)
		if value, given := job[name]; fromJob || given && strings.HasPrefix(name, "AWS_") {
			return value
		}
		return inherited[name]
	}
}

// provideAll leaves what is on S3 for last, since the settings for that may be in other resources.
func (p provider) provideAll(ctx context.Context, resources []localResource, getenv func(string) string, secrets map[string][]byte) error {
	var onS3, others []localResource
	for _, r := range resources {
		if r.source.Scheme() == storage.S3 {
			onS3 = append(onS3, r)
		} else {
			others = append(others, r)
		}
	}
	stores := multistore.New(getenv)
	defer stores.Close()
	if err := p.provide(ctx, stores, others); err != nil || len(onS3) == 0 {
		return err
	}
	settings, err := s3Settings(p.work, getenv, secrets)
	if err != nil {
		return err
	}
	buckets := stores.WithProperties(settings)
	defer buckets.Close()
	return p.provide(ctx, buckets, onS3)
}

// s3Settings returns the job's own, from its settings and then from the secrets beside its tokens.
func s3Settings(work string, getenv func(string) string, secrets map[string][]byte) (map[string]string, error) {
	job := conf.New(getenv)
	for _, name := range jobSettingsFiles {
		if err := job.AddFile(filepath.Join(work, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	for name, secret := range secrets {
		job.Set(name, string(secret))
	}
	settings := map[string]string{}
	for _, name := range job.Names() {
		if strings.HasPrefix(name, s3Prefix) {
			settings[name] = job.Get(name)
		}
	}
	return settings, nil
}
