package peers

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

const (
	seaweedVersion = "4.18"
	// Bucket exists on every [S3] server.
	Bucket = "peer"
	region = "us-east-1"
)

// S3 is a SeaweedFS server that checks signatures.
type S3 struct {
	// Endpoint is an http:// URL.
	Endpoint             string
	AccessKey, SecretKey string
	// Client is a view of the server that does not go through Heddle.
	Client *s3.Client

	server *server
	filer  string
}

// InstallS3 returns the folder of the server's program. It needs micromamba.
func InstallS3(ctx context.Context) (string, error) {
	return install(ctx, "seaweedfs-"+seaweedVersion, func(prefix string) error {
		return run(exec.CommandContext(ctx, "micromamba", "create", "--quiet", "--yes",
			"--root-prefix", filepath.Join(filepath.Dir(prefix), "mamba"), "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", "seaweedfs="+seaweedVersion))
	})
}

// StartS3 starts a server that keeps its files in dir.
func StartS3(ctx context.Context, dir string) (*S3, error) {
	prefix, err := InstallS3(ctx)
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(8)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	s := &S3{Endpoint: "http://" + loopback(ports[0]), AccessKey: rand.Text(), SecretKey: rand.Text()}
	s.filer = "http://" + loopback(ports[6])
	s.Client = s3.New(s3.Options{
		BaseEndpoint: &s.Endpoint, UsePathStyle: true, Region: region, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(s.AccessKey, s.SecretKey, ""),
	})
	args := []string{
		"server", "-s3", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=256", "-volume.max=256", "-volume.minFreeSpace=100MiB",
		"-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	cmd := exec.Command(filepath.Join(prefix, "bin", "weed"), args...)
	cmd.Dir = dir
	// These keys become the server's one account.
	cmd.Env = []string{"HOME=" + dir, "TMPDIR=" + dir, "AWS_ACCESS_KEY_ID=" + s.AccessKey, "AWS_SECRET_ACCESS_KEY=" + s.SecretKey}
	if s.server, err = startServer(cmd, filepath.Join(dir, "weed.log")); err != nil {
		return nil, err
	}
	if err := s.server.await(ctx, func(ctx context.Context) error { return s.MakeBucket(ctx, Bucket) }); err != nil {
		s.Close()
		return nil, fmt.Errorf("start SeaweedFS: %w", err)
	}
	return s, nil
}

// MakeBucket makes a bucket if it is missing, and writes to it once: SeaweedFS
// makes a bucket's volumes at its first write, which can take seconds.
func (s *S3) MakeBucket(ctx context.Context, bucket string) error {
	if _, err := s.Client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket}); err != nil {
		if _, err := s.Client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &bucket}); err != nil {
			return err
		}
	}
	if err := s.keepEmptyFolders(ctx, bucket); err != nil {
		return err
	}
	if _, err := s.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: new("probe"), Body: strings.NewReader("x")}); err != nil {
		return err
	}
	_, err := s.Client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &bucket, Key: new("probe")})
	return err
}

// keepEmptyFolders turns off the server's cleaner for a bucket. It finds a folder empty and
// then removes it, with any file or upload that was added in between.
func (s *S3) keepEmptyFolders(ctx context.Context, bucket string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, s.filer+"/buckets/"+bucket+"?tagging", nil)
	if err != nil {
		return err
	}
	request.Header.Set("Seaweed-X-Amz-Allow-Empty-Folders", "true")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		return fmt.Errorf("tag the bucket %s: %s", bucket, response.Status)
	}
	return nil
}

// AbortUploads ends the unfinished uploads in [Bucket], and returns their keys.
func (s *S3) AbortUploads(ctx context.Context) (keys []string, _ error) {
	listing, err := s.Client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: new(Bucket)})
	if err != nil {
		return nil, err
	}
	for _, upload := range listing.Uploads {
		keys = append(keys, aws.ToString(upload.Key))
		input := &s3.AbortMultipartUploadInput{Bucket: new(Bucket), Key: upload.Key, UploadId: upload.UploadId}
		if _, err := s.Client.AbortMultipartUpload(ctx, input); err != nil {
			return keys, err
		}
	}
	return keys, nil
}

// Environment returns the standard AWS variables that lead to this server.
func (s *S3) Environment() map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL_S3":   s.Endpoint,
		"AWS_REGION":            region,
		"AWS_ACCESS_KEY_ID":     s.AccessKey,
		"AWS_SECRET_ACCESS_KEY": s.SecretKey,
	}
}

// Close ends the server.
func (s *S3) Close() { s.server.kill() }
