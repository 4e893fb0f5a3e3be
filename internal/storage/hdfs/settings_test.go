package hdfs

import (
	"testing"

	"github.com/heddle/heddle/internal/hadoop/conf"
)

func TestSpellingsOfANameService(t *testing.T) {
	c := conf.New(func(string) string { return "" })
	for name, value := range map[string]string{
		"dfs.nameservices": "Main,lone", "dfs.ha.namenodes.Main": "a,b", "dfs.namenode.rpc-address.lone": "nn3:9000",
		"dfs.namenode.rpc-address.Main.a": "nn1:8020", "dfs.namenode.rpc-address.Main.b": "nn2:8020",
	} {
		c.Set(name, value)
	}
	main, _ := LoadSettings(c, "Main", "ada")
	for host, want := range map[string]string{
		"Main": "Main", "Main:8020": "Main", "NN2": "Main", "lone:8020": "lone", "nn3:9000": "lone", "lone:9000": "lone:9000", "nn4": "nn4:8020",
	} {
		if got, err := LoadSettings(c, host, "ada"); err != nil || got.Name != want || main.Serves(host) != (want == "Main") {
			t.Errorf("%s: got %+v, %v, want %s", host, got, err, want)
		}
	}
}
