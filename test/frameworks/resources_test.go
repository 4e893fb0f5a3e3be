//go:build integration

package frameworks

import (
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/peers"
)

// Hadoop's own S3 client is half a gigabyte, so a program of a few lines names the object instead of a framework.
func testResources(s *site) {
	const content = "fetched from S3\n"
	ctx := s.t.Context()
	server := must(peers.StartS3(ctx, s.control+"/s3"))(s.t)
	s.t.Cleanup(server.Close)
	bucket, key := new(peers.Bucket), new("lib/data")
	must(server.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: bucket, Key: key, Body: strings.NewReader(content)}))(s.t)
	modified := *must(server.Client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: bucket, Key: key}))(s.t).LastModified
	jar := must(peers.BuildJar(ctx, "testdata/Submit.java", s.hadoop.ClassPath()))(s.t)

	// The master is only a command. It never registers, so even its exit with 0 is a failure.
	copyResource := func(s *site, modified time.Time) (diagnostics string) {
		args := []string{
			"jar", jar, "Submit", "cp resource " + s.control + "/copy",
			"s3a://" + peers.Bucket + "/lib/data", fmt.Sprint(len(content)), fmt.Sprint(modified.UnixMilli()),
		}
		for name, value := range server.Environment() {
			args = append(args, name+"="+value)
		}
		client := s.command("hadoop", args...)
		client.MustSucceed()
		return s.awaitEnd(client, heddlev1.ApplicationState_APPLICATION_STATE_FAILED).GetDiagnostics()
	}
	s.runParallel("from S3", func(s *site) {
		if diagnostics := copyResource(s, modified); !s.user.Exists(s.control+"/copy") || s.user.Read(s.control+"/copy") != content {
			s.t.Errorf("the master did not get the object: %s", diagnostics)
		}
	})
	s.runParallel("changed since submission", func(s *site) {
		s.wantText("the diagnostics", copyResource(s, modified.Add(-time.Hour)), "lib/data", "changed")
		if s.user.Exists(s.control + "/copy") {
			s.t.Error("the master ran")
		}
	})
}
