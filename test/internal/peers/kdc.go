package peers

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// Realm is the KDC's.
const Realm = "HEDDLE.TEST"

// A KDC is MIT's, from Debian's packages, with all its files in one folder.
type KDC struct {
	// Conf is the KRB5_CONFIG that leads to it.
	Conf string

	dir    string
	server *server
	// admin keeps changes of the database apart.
	admin sync.Mutex
}

// StartKDC starts a KDC with a new database in dir.
func StartKDC(ctx context.Context, dir string) (*KDC, error) {
	k := &KDC{dir: dir}
	if err := k.configure(dir); err != nil {
		return nil, err
	}
	if err := run(k.command(ctx, "/usr/sbin/kdb5_util", "create", "-s", "-P", "master")); err != nil {
		return nil, err
	}
	return k, k.start(ctx)
}

// Ahead starts another KDC on the same database, whose clock is an hour ahead.
func (k *KDC) Ahead(ctx context.Context, dir string) (*KDC, error) {
	// The faketime command would stay as the server's parent, and not pass a signal on.
	preload, err := exec.CommandContext(ctx, "faketime", "-f", "+0", "printenv", "LD_PRELOAD").Output()
	if err != nil {
		return nil, fmt.Errorf("these tests need faketime: %w", err)
	}
	other := &KDC{dir: dir}
	if err := other.configure(k.dir); err != nil {
		return nil, err
	}
	return other, other.start(ctx, "LD_PRELOAD="+strings.TrimSpace(string(preload)), "FAKETIME=+1h")
}

func (k *KDC) configure(databaseDir string) error {
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	k.Conf = filepath.Join(k.dir, "krb5.conf")
	text := fmt.Sprintf(`[libdefaults]
  default_realm = %[1]s
  dns_lookup_kdc = false
  dns_lookup_realm = false
  udp_preference_limit = 1
[realms]
  %[1]s = {
    kdc = %[2]s
    kdc_listen = %[2]s
    kdc_tcp_listen = %[2]s
    database_name = %[3]s/principals
    key_stash_file = %[3]s/stash
  }
[dbmodules]
  %[1]s = {
    disable_last_success = true
    disable_lockout = true
  }
[logging]
  default = STDERR
`, Realm, loopback(ports[0]), databaseDir)
	return cmp.Or(os.MkdirAll(k.dir, 0o777), os.WriteFile(k.Conf, []byte(text), 0o666))
}

func (k *KDC) start(ctx context.Context, environment ...string) (err error) {
	cmd := k.command(context.Background(), "/usr/sbin/krb5kdc", "-n")
	cmd.Env = append(cmd.Env, environment...)
	if k.server, err = startServer(cmd, filepath.Join(k.dir, "kdc.log")); err != nil {
		return err
	}
	if err = k.server.awaitLog(ctx, "commencing operation"); err != nil {
		k.Close()
	}
	return err
}

func (k *KDC) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), "KRB5_CONFIG="+k.Conf, "KRB5_KDC_PROFILE="+k.Conf, "KRB5RCACHEDIR="+k.dir)
	return cmd
}

// Admin runs one of kadmin's commands.
func (k *KDC) Admin(ctx context.Context, words ...string) error {
	k.admin.Lock()
	defer k.admin.Unlock()
	return run(k.command(ctx, "/usr/sbin/kadmin.local", append([]string{"-p", "admin"}, words...)...))
}

// AddPrincipal makes a principal, with options of addprinc, and adds its keys to a keytab.
func (k *KDC) AddPrincipal(ctx context.Context, name, keytab string, options ...string) error {
	add := append(append([]string{"addprinc", "-randkey"}, options...), name)
	return cmp.Or(k.Admin(ctx, add...), k.Admin(ctx, "ktadd", "-k", keytab, name))
}

// Kinit fills a ticket cache, with options of kinit.
func (k *KDC) Kinit(ctx context.Context, name, keytab, cache string, options ...string) error {
	return run(k.command(ctx, "kinit", append(options, "-k", "-t", keytab, "-c", cache, name)...))
}

// Logins counts the ticket-granting tickets that a principal has been given.
func (k *KDC) Logins(name string) (n int, _ error) {
	log, err := os.ReadFile(k.server.log)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, "AS_REQ") && strings.Contains(line, "ISSUE") && strings.Contains(line, " "+name+"@"+Realm+" for") {
			n++
		}
	}
	return n, err
}

// Close ends the process.
func (k *KDC) Close() { k.server.kill() }
