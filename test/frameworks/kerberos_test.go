//go:build integration

package frameworks

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/test/internal/peers"
)

// One setting gives the level of protection for the site's HDFS and for Heddle, which insists on privacy.
// The clients are in Kerberos mode, and Heddle knows them by their tokens all the same.
func TestKerberisedHDFS(t *testing.T) {
	onlyWithAll(t)
	for _, level := range []string{"authentication", "integrity", "privacy"} {
		t.Run(level, func(t *testing.T) {
			s := newSite(t)
			s.start(s.startSecureHDFS(level))
			s.runParallel("MapReduce", func(s *site) {
				testWordCount(s, nil)
				s.wantText("a late client's report", s.lateStatus(idOf(s.clients[0])).Stdout, "Job state: SUCCEEDED", "Reduce output records")
			})
			if level == "authentication" {
				s.runParallel("Spark", testSparkInClusterMode)
				s.runParallel("executors' tokens", testExecutorsTokens)
				s.runParallel("Tez", testTez)
				s.runParallel("Flink", testFlink)
			}
		})
	}
}

// Under Kerberos, a driver in client mode hands tokens to its executors without passing the ResourceManager.
func testExecutorsTokens(s *site) {
	s.succeed(s.sparkSubmit("client", testdata(s.t, "tokens.py"), s.control))
	var tokens []token.Token
	for _, name := range []string{"sent", "launched"} {
		tokens = must(token.Unmarshal([]byte(s.user.Read(s.control + "/" + name))))(s.t)
		if text := fmt.Sprint(tokens); !strings.Contains(text, "HDFS_DELEGATION_TOKEN") ||
			strings.Contains(text, yarn.ClientTokenKind) || strings.Contains(text, yarn.HistoryTokenKind) {
			s.t.Errorf("an executor was %s with %s", name, text)
		}
	}
	s.user.Await("the leader to cancel the submission's token for HDFS", func() bool {
		store := s.open(s.fs.home, []string{"HADOOP_CONF_DIR=" + s.fs.confDir, token.Variable + "=" + token.Encode(tokens)})
		_, err := store.List(s.t.Context(), s.fs.home)
		return err != nil && strings.Contains(err.Error(), "can't be found in cache")
	})
}

func (s *site) startSecureHDFS(level string) fileSystem {
	ctx := s.t.Context()
	kdc := must(peers.StartKDC(ctx, s.user.Path("kdc")))(s.t)
	s.t.Cleanup(kdc.Close)
	settings := map[string]string{
		"hadoop.rpc.protection": level, "dfs.data.transfer.protection": "authentication",
		// The site's YARN renewed tokens under this name, and Heddle has another.
		"yarn.resourcemanager.principal": "yarn/localhost@" + peers.Realm,
	}
	maps.Copy(settings, hdfsSettings)
	h := must(peers.StartSecureHDFS(ctx, s.user.Path("hdfs"), kdc, settings))(s.t)
	s.t.Cleanup(h.Close)

	realm := "KRB5_CONFIG=" + kdc.Conf
	fs := s.makeHome(h, realm, "KRB5CCNAME="+h.Hadoop.TicketCache)
	userKeytab, cache, serviceKeytab := s.user.Path("user.keytab"), s.user.Path("user.cache"), s.user.Path("heddle.keytab")
	check(s.t, cmp.Or(kdc.AddPrincipal(ctx, "heddle/localhost", serviceKeytab),
		kdc.AddPrincipal(ctx, fs.user, userKeytab), kdc.Kinit(ctx, fs.user, userKeytab, cache)))
	fs.userEnv, fs.serviceEnv = []string{realm, "KRB5CCNAME=" + cache}, []string{realm, "KRB5KEYTAB=" + serviceKeytab}
	fs.javaOptions = "-Djava.security.krb5.conf=" + kdc.Conf
	return fs
}
