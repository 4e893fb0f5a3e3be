package mrappmaster

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

func TestSettingsHoldNoSecrets(t *testing.T) {
	properties := map[string]string{
		"fs.s3a.secret.key": "hush", "fs.s3a.bucket.b.access.key": "hush", "fs.s3a.session.token": "hush", "fs.s3a.proxy.password": "hush",
		"fs.s3a.endpoint": "https://ada:hush@s3.example", "mapreduce.map.env": "A=hush", "db.login": "hush",
		"mapreduce.task.timeout": "60000",
	}
	shown := map[string]string{}
	for _, setting := range settingsOf(&mrpb.Job{Properties: properties, Arguments: [][]byte{[]byte("--password=hush")}}) {
		shown[setting.GetName()] = setting.GetValue()
		if strings.Contains(setting.GetValue(), "hush") {
			t.Errorf("%s shows a secret", setting.GetName())
		}
	}
	if shown["mapreduce.task.timeout"] != "60000" || shown["db.login"] != "(not shown)" {
		t.Errorf("the settings are %v", shown)
	}
}
