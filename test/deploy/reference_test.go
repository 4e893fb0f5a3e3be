package deploy

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/test/internal/harness"
)

func settingsOf(config reflect.Type, prefix string) (keys []string) {
	for field := range config.Fields() {
		switch key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); {
		case key == "" || key == "-":
		case field.Type.Kind() == reflect.Struct:
			keys = append(keys, settingsOf(field.Type, prefix+key+".")...)
		default:
			keys = append(keys, prefix+key)
		}
	}
	return keys
}

func TestTheReferenceHasEverySetting(t *testing.T) {
	page := (&harness.Sandbox{T: t}).Read(filepath.Join(harness.Root(t), "docs/configuration.md"))
	section := func(heading string) string {
		_, text, _ := strings.Cut(page, "\n## "+heading+"\n")
		text, _, _ = strings.Cut(text, "\n## ")
		return text
	}
	for config, text := range map[reflect.Type]string{
		reflect.TypeFor[resourcemanager.Config](): section("ResourceManager") + section("Both services"),
		reflect.TypeFor[nodemanager.Config]():     section("NodeManager") + section("Both services"),
		reflect.TypeFor[api.ClientConfig]():       section("Client"),
	} {
		for _, key := range settingsOf(config, "") {
			if !strings.Contains(text, "`"+key+"`") {
				t.Errorf("docs/configuration.md lacks %s of %v", key, config)
			}
		}
	}
}
