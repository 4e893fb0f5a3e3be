package s3

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// resolve gives the SDK a process whose only AWS variables are these.
func resolve(t *testing.T, config string, variables, properties map[string]string) (Settings, error) {
	t.Helper()
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "HEDDLE_") {
			t.Setenv(name, "")
			_ = os.Unsetenv(name)
		}
	}
	name := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(name, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("AWS_CONFIG_FILE", name)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv(credentialsVariable, string(anonymous))
	for name, value := range variables {
		t.Setenv(name, value)
	}
	s, _, err := NewResolver(os.Getenv).Settings(func(name string) string { return properties[name] }, "data")
	return s, err
}

func TestWhichEndpointAndRegionCount(t *testing.T) {
	const config = "[default]\nregion = eu-west-1\nendpoint_url = http://profile.invalid\ns3 =\n  max_concurrent_requests = 20\n" +
		"[profile lab]\nendpoint_url = http://profile.invalid\nservices = lab\n" +
		"[services lab]\nsts =\n  endpoint_url = http://sts.invalid\ns3 =\n  endpoint_url = http://services.invalid\n"
	type values = map[string]string
	for _, test := range []struct {
		variables, properties values
		want                  string
	}{
		{nil, nil, "http://profile.invalid eu-west-1"},
		{values{"AWS_PROFILE": "lab"}, nil, "http://services.invalid "},
		{values{"AWS_PROFILE": "lab", "AWS_ENDPOINT_URL": "http://all.invalid", "AWS_DEFAULT_REGION": "r"}, nil, "http://all.invalid r"},
		{values{"AWS_ENDPOINT_URL": "http://all.invalid", "AWS_ENDPOINT_URL_S3": "http://s3.invalid"}, nil, "http://s3.invalid eu-west-1"},
		{values{"AWS_ENDPOINT_URL": "http://all.invalid", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true"}, nil, " eu-west-1"},
		{
			values{"AWS_ENDPOINT_URL_S3": "http://s3.invalid", "AWS_REGION": "r"},
			values{"fs.s3a.endpoint": "all.invalid", "fs.s3a.bucket.data.endpoint": "data.invalid", "fs.s3a.endpoint.region": "q"},
			"https://data.invalid q",
		},
	} {
		if s, err := resolve(t, config, test.variables, test.properties); err != nil || s.Endpoint+" "+s.Region != test.want {
			t.Errorf("with %v and %v: got %s %s, %v", test.variables, test.properties, s.Endpoint, s.Region, err)
		}
	}
}

func TestAPodsRoleIsNotTakenWhileTheProfileIsRewritten(t *testing.T) {
	pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"AccessKeyId": "the-pod", "SecretAccessKey": "secret"}`)
	}))
	defer pod.Close()
	_, err := resolve(t, "[default]\naws_access_key_id = the-user\naws_secret_access_key = secret\n", map[string]string{
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": pod.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT": pod.URL, "AWS_ENDPOINT_URL": pod.URL,
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for wholeReads := range 3 {
		reads := 0
		keys, err := NewResolver(func(name string) string {
			if name == "AWS_CONFIG_FILE" {
				if reads++; reads > wholeReads {
					return os.DevNull
				}
			}
			return os.Getenv(name)
		}).fetchFromProfile(t.Context())
		if emptied := reads > wholeReads; emptied != (err != nil) || !emptied && keys.Access != "the-user" {
			t.Errorf("emptied after %d reads: got the keys of %q, %v", wholeReads, keys.Access, err)
		}
	}
}

func TestEncryptionThatCannotBeGivenIsRefused(t *testing.T) {
	for algorithm, want := range map[string]string{"CSE-KMS": "only AES256", "SSE-C": "32 bytes", "SSE-KMS": "name=value"} {
		_, err := resolve(t, "", nil, map[string]string{
			"fs.s3a.encryption.algorithm": algorithm, "fs.s3a.encryption.key": "hunter2", "fs.s3a.encryption.context": "team",
		})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", algorithm, err)
		}
	}
}

func TestSettingsPrintNoSecret(t *testing.T) {
	s := Settings{Keys: Keys{Secret: "hunter2"}, Encryption: Encryption{Key: "hunter2"}, Network: Network{Proxy: Proxy{HTTP: "hunter2"}}}
	if printed := fmt.Sprintf("%v %+v", s, s); strings.Contains(printed, "hunter2") {
		t.Error(printed)
	}
}

func TestPartsAreEqualWhereTheyMustBe(t *testing.T) {
	for settings, want := range map[Settings]struct {
		equal bool
		gib   int
	}{
		{}: {false, 492},
		{Endpoint: "https://0123abcd.eu.r2.cloudflarestorage.com"}: {true, 78},
		{PartSize: 64 << 20}: {true, 625},
	} {
		total := 0
		for i := range maxParts {
			total += settings.partSize(i)
		}
		if equal := total == maxParts*settings.partSize(0); equal != want.equal || total>>30 != want.gib {
			t.Errorf("%v: %d GiB, in equal parts: %t", settings, total>>30, equal)
		}
	}
}
