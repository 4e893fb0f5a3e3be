package nodemanager_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/nodemanager"
)

// newRootRig has ada and grace in one group, and the work directory in the state's.
func newRootRig(t *testing.T) *rig {
	if os.Geteuid() != 0 {
		t.Skip("only root can run containers as others")
	}
	r := newRig(t)
	r.must(os.Chmod(filepath.Dir(r.dir), 0o711))
	r.must(os.Chmod(r.dir, 0o777|os.ModeSticky))
	r.config.WorkDirs = nil
	r.config.Users = nodemanager.UsersConfig{Accounts: map[string]string{"ada": "60001:60000", "grace": "60002:60000"}}
	return r
}

func (r *rig) launchAs(user, application string, launch *heddlev1.Launch) *heddlev1.Container {
	r.Helper()
	grant := r.Grant(application, units.GiB)
	grant.User = user
	r.Assign(grant)
	r.must(r.start(grant, launch))
	return grant
}

func (r *rig) outputAs(user, application, script string) string {
	r.Helper()
	grant := r.launchAs(user, application, r.sh(script))
	r.wantExit(grant, exited, 0)
	return strings.TrimSpace(r.log(grant, heddlev1.LogStream_LOG_STREAM_STDOUT))
}

// shipPrivateTree ships an archive whose files only their owner may read.
func (r *rig) shipPrivateTree(name string) *heddlev1.File {
	const script = "#!/bin/sh\necho from the tree\n"
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	r.must(w.WriteHeader(&tar.Header{Name: "bin/run", Mode: 0o700, Size: int64(len(script))}))
	_, err := w.Write([]byte(script))
	r.must(err)
	r.must(w.Close())
	file := r.ship(name, packed.String())
	file.Archive = heddlev1.Archive_ARCHIVE_TAR
	return file
}

func TestAccountsComeFromTheSystem(t *testing.T) {
	r := newRootRig(t)
	r.config.Users = nodemanager.UsersConfig{Accounts: map[string]string{"hive": "hive", "ghost": "gone"}}
	passwd := "root:x:0:0::/root:/bin/sh\nada:x:60001:60000::/home/ada:/bin/sh\n" +
		"hive:x:120:120::/:/bin/sh\nmail:x:8:8::/:/bin/sh\nguest:x:60009:60009::/:/bin/sh\n"
	r.must(os.WriteFile(r.path("passwd"), []byte(passwd), 0o644))
	r.must(os.WriteFile(r.path("group"), []byte("staff:x:60000:\nlab:x:60100:ada\n"), 0o644))
	start := func() {
		r.stop()
		r.must(configfile.Save(r.path("config.yaml"), r.config))
		command := exec.Command("sh", "-ec",
			`mount --bind passwd /etc/passwd; mount --bind group /etc/group; umask 077; exec "$0" node config.yaml`, r.self())
		command.Dir, command.Stderr, command.SysProcAttr = r.dir, r.Output(), &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		r.must(command.Start())
		r.stop = func() { _, _ = command.Process.Kill(), command.Wait() }
		r.join()
	}
	start()
	const who = `echo $(id -u) $(id -G) $HOME $USER $HADOOP_USER_NAME $(umask)`
	if got := r.outputAs("ada", "application_1_ada", who); got != "60001 60000 60100 /home/ada ada ada 0022" {
		t.Errorf("ada is %q", got)
	}
	wantWords(t, r.outputAs("hive", "application_1_hive", who), "120 120 / hive")
	r.output(r.sh("tree/bin/run", r.shipPrivateTree("tree")))
	refused := map[string]string{
		"root": "system account (uid 0)", "mail": "system account (uid 8)", "bob": "no Unix account", "60001": "no Unix account",
	}
	for user, words := range refused {
		r.wantExit(r.launchAs(user, "application_1_"+user, r.sh(who)), badLaunch, 0, words, nodeName, "users.shared")
	}
	r.wantExit(r.launchAs("ghost", "application_1_ghost", r.sh(who)), badLaunch, 0, "users.accounts names gone")

	r.config.Users.Shared = "guest"
	start()
	for user := range refused {
		wantWords(t, r.outputAs(user, "application_2_"+user, who), "60009 60009 / "+user+" "+user)
	}
}

func TestATaskReachesOnlyItsOwnFiles(t *testing.T) {
	r := newRootRig(t)
	r.run()
	r.join()
	files := []*heddlev1.File{r.ship("dir/small", "small"), r.ship("large", strings.Repeat("x", 1<<20)), r.shipPrivateTree("tree")}
	ada := r.launchAs("ada", appA, r.sh(`set -e
		tree/bin/run > /dev/stdout; echo changed > dir/small; touch new dir/new "$TMPDIR/new"; cat large "$HEDDLE_CONTAINER" > /dev/null
		printf mine > $SERVED/f; chmod -R a+rwX $SERVED . 2> /dev/null
		for attempt in 'echo >> large' 'chmod u+w large' 'echo >> tree/bin/run' 'touch `+
		`tree/new' 'rm $(readlink large)' 'mv $SERVED ../../moved' 'kill -0 $PPID'; do
			if (eval "$attempt") 2> /dev/null; then echo "could $attempt"; fi
		done
		realpath $SERVED/f new large tree/bin/run "$HEDDLE_CONTAINER" > "$T/paths"; echo $$ > "$T/ada"; await done`, files...))
	pid := r.pid("ada")

	paths, err := os.ReadFile(r.path("paths"))
	r.must(err)
	private := append(strings.Fields(string(paths)), r.config.Credentials, fmt.Sprintf("/proc/%d/environ", pid))
	private = append(private, r.glob("state/containers/*/*")...)
	const tryAll = `for path in %s; do if test -r $path; then echo $path; fi; done`
	if got := r.outputAs("grace", appB, fmt.Sprintf(tryAll, strings.Join(private, " "))); got != "" || len(private) < 9 {
		t.Errorf("of %v, grace can read:\n%s", private, got)
	}
	if got := r.outputAs("ada", appA, fmt.Sprintf(tryAll, paths[:bytes.IndexByte(paths, '\n')])); got == "" {
		t.Error("ada's next container cannot read her served file in place")
	}
	r.wantExit(r.launchAs("grace", appB, r.sh("true", files[1])), badLaunch, 0, "not uploaded by grace")
	r.must(os.Mkdir(r.path("closed"), 0o700))
	r.script("closed/hidden", "true")
	hidden := &heddlev1.Launch{Command: []string{"hidden"}, Environment: map[string]string{"PATH": r.path("closed")}}
	r.wantExit(r.launchAs("grace", appB, hidden), badLaunch, 127, "nor on the PATH")

	// Where fs.protected_hardlinks is off, a task can make this link by itself.
	r.must(os.Link(r.config.Credentials, r.path("state", "heddle-node-1", "apps", appA, "served", "key")))
	if data, problems := r.read(appA, whole("f", 4), whole("key", 4)); data[0] != "mine" ||
		data[1] != "" || !strings.Contains(problems[1], "another account") {
		t.Errorf("the node serves %q, with the problems %q", data, problems)
	}
	r.touch("done")
	r.wantExit(ada, exited, 0)
	if got := r.log(ada, heddlev1.LogStream_LOG_STREAM_STDOUT); got != "from the tree\n" {
		t.Errorf("ada printed:\n%s", got)
	}
}

func TestLinksAreNeitherMeasuredNorRemovedThrough(t *testing.T) {
	r := newRootRig(t)
	r.config.ScratchLimit, r.config.Health.DiskInterval = units.MiB, 20*time.Millisecond
	r.must(os.Mkdir(r.path("outside"), 0o700))
	r.must(os.WriteFile(r.path("outside", "large"), noise(2<<20), 0o600))
	r.run()
	r.join()
	linker := r.launchAs("ada", appA, r.sh(`ln -s "$T/outside" link; ln -s "$T/outside" $SERVED/link; echo $$ > "$T/linked"; await done`))
	r.pid("linked")
	r.wantExit(r.launchAs("grace", appB, r.sh(`mkdir -p a/b; head -c 2000000 /dev/urandom > a/b/c; await never`)), outOfDisk, 128+9)
	r.touch("done")
	r.wantExit(linker, exited, 0)
	r.Send(&heddlev1.NodeOrders{EndedApplications: []string{appA}})
	r.eventually("the application's files are gone", func() bool { return len(r.glob("state/*/apps/"+appA)) == 0 })
	if len(r.glob("outside/large")) != 1 {
		t.Error("the file behind the links is gone")
	}
}

func TestAStoreThatTasksCanEnterIsAFinding(t *testing.T) {
	r := newRootRig(t)
	r.must(os.MkdirAll(r.config.Store, 0o700))
	r.run()
	r.join()
	conn, err := rpc.Dial(r.hello.GetAddress(),
		r.ca.Credentials(identity.Identity{Role: identity.ResourceManager, Name: "rm-1"}), identity.Node)
	r.must(err)
	defer conn.Close()
	for mode, open := range map[os.FileMode]bool{0o770: false, 0o771: true} {
		r.must(os.Chmod(r.config.Store, mode))
		inspection, err := heddlev1.NewInspectionServiceClient(conn).Inspect(r.Context(), new(heddlev1.InspectRequest))
		r.must(err)
		if strings.Contains(inspection.String(), "chmod o-rwx") != open {
			t.Errorf("with mode %o the findings are %v", mode, inspection)
		}
	}
}

func TestUnsafePlacesAreRefused(t *testing.T) {
	r := newRootRig(t)
	refused := func(workDir, words string) {
		t.Helper()
		r.config.WorkDirs = []string{r.path(workDir)}
		wantWords(t, fmt.Sprint(nodemanager.Run(r.Context(), r.config)), words)
	}
	r.must(os.Mkdir(r.path("closed"), 0o700))
	refused("closed/disk", "chmod o+x")
	r.must(os.MkdirAll(r.path("theirs"), 0o755))
	r.must(os.Chown(r.path("theirs"), 60001, 60000))
	refused("theirs", "others than root")
	r.must(os.Symlink(r.path("theirs"), r.path("heddle-node-1")))
	refused(".", "not a directory of root's")
	r.config.Credentials = r.ca.File(identity.Identity{Role: identity.Node, Name: nodeName})
	r.must(os.Chmod(r.config.Credentials, 0o640))
	refused("disk", "chmod 600")
}

func TestANodeThatIsNotRootMustBeToldToRunContainersAsItself(t *testing.T) {
	r := newRig(t)
	credentials, err := os.ReadFile(r.config.Credentials)
	r.must(err)
	config := r.config
	config.Users, config.Credentials = nodemanager.UsersConfig{}, r.path("node.pem")
	r.must(errors.Join(os.WriteFile(config.Credentials, credentials, 0o600), configfile.Save(r.path("config.yaml"), config)))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, r.self(), "node", r.path("config.yaml"))
	if os.Geteuid() == 0 {
		// In a user namespace of its own, root goes by another id.
		command.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER, UidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, Size: 1}},
		}
	}
	output, err := command.CombinedOutput()
	wantWords(t, fmt.Sprint(string(output), err), "must be root", "runAs: self", "exit status 1")
}
