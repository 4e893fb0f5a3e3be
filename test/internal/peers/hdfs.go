package peers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const (
	// NameService is the name under which clients know the two NameNodes.
	NameService = "peer"
	// BlockSize is the size of HDFS's blocks, and the least that it allows.
	BlockSize = 1 << 20

	nameNodeClass = "org.apache.hadoop.hdfs.server.namenode.NameNode"
	dataNodeClass = "org.apache.hadoop.hdfs.server.datanode.DataNode"
)

// HDFS is an active and a standby NameNode and some DataNodes, each a process.
// Replication is 1 unless a client asks for more. A dead DataNode is noticed no
// sooner than by default, which is after ten minutes.
type HDFS struct {
	// Hadoop is a client of this cluster. Its ConfDir is the HADOOP_CONF_DIR.
	Hadoop Hadoop
	// NameNodes are the RPC addresses.
	NameNodes [2]string

	dir string
	// more adds to both site files.
	more      map[string]string
	active    int
	nameNodes []*server
	dataNodes []*server
	dataPorts []int
}

// DataNodeHost returns the name that a DataNode, counted from 0, gives itself.
// It is a loopback address, so a NodeManager can take it too.
func DataNodeHost(i int) string { return fmt.Sprintf("127.0.0.%d", i+2) }

// StartHDFS starts a cluster that keeps its files in dir.
func StartHDFS(ctx context.Context, dir string, dataNodes int) (*HDFS, error) {
	return startHDFS(ctx, &HDFS{dir: dir, dataNodes: make([]*server, dataNodes)})
}

// StartHDFSAs starts a cluster of one DataNode, with more properties, whose superuser is not the Unix account.
func StartHDFSAs(ctx context.Context, dir, superuser string, properties map[string]string) (*HDFS, error) {
	return startHDFS(ctx, &HDFS{Hadoop: Hadoop{User: superuser}, dir: dir, more: properties, dataNodes: make([]*server, 1)})
}

// StartSecureHDFS starts a cluster of one DataNode that demands Kerberos, with more properties. Its
// Hadoop is logged in as the superuser. The second NameNode is the active one, so clients meet a standby first.
func StartSecureHDFS(ctx context.Context, dir string, kdc *KDC, properties map[string]string) (*HDFS, error) {
	keytab, cache := filepath.Join(dir, "hdfs.keytab"), filepath.Join(dir, "hdfs.cache")
	// Principals of its own keep a cluster from changing another's keys.
	nameNode := "nn-" + filepath.Base(dir)
	dataNode := "dn-" + filepath.Base(dir) + "/localhost"
	err := cmp.Or(os.MkdirAll(dir, 0o777), kdc.AddPrincipal(ctx, nameNode+"/localhost", keytab), kdc.AddPrincipal(ctx, dataNode, keytab),
		kdc.Kinit(ctx, nameNode+"/localhost", keytab, cache))
	if err != nil {
		return nil, err
	}
	more := map[string]string{
		"hadoop.security.authentication":  "kerberos",
		"hadoop.security.authorization":   "true",
		"hadoop.security.auth_to_local":   "RULE:[2:$1@$0]([nd]n-.*)s/.*/hdfs/ DEFAULT",
		"hadoop.security.group.mapping":   "org.apache.hadoop.security.NullGroupsMapping",
		"dfs.block.access.token.enable":   "true",
		"dfs.namenode.kerberos.principal": nameNode + "/_HOST@" + Realm,
		"dfs.namenode.keytab.file":        keytab,
		"dfs.datanode.kerberos.principal": dataNode + "@" + Realm,
		"dfs.datanode.keytab.file":        keytab,
		"ignore.secure.ports.for.testing": "true", // A DataNode would insist on HTTPS for its web pages.
	}
	maps.Copy(more, properties)
	return startHDFS(ctx, &HDFS{
		Hadoop: Hadoop{Krb5Conf: kdc.Conf, TicketCache: cache}, dir: dir, more: more, active: 1, dataNodes: make([]*server, 1),
	})
}

func startHDFS(ctx context.Context, h *HDFS) (*HDFS, error) {
	installed, err := InstallHadoop(ctx)
	if err != nil {
		return nil, err
	}
	h.Hadoop.dir, h.Hadoop.ConfDir = installed.dir, filepath.Join(h.dir, "conf")
	if err := h.start(ctx); err != nil {
		h.Close()
		return nil, fmt.Errorf("start HDFS: %w", err)
	}
	return h, nil
}

func (h *HDFS) start(ctx context.Context) error {
	if err := h.configure(); err != nil {
		return err
	}
	if err := run(h.Hadoop.Java(ctx, "-Dpeer.id=nn0", nameNodeClass, "-format", "-nonInteractive")); err != nil {
		return err
	}
	// A copy of the empty image is all that -bootstrapStandby would fetch.
	if err := os.CopyFS(filepath.Join(h.dir, "nn1"), os.DirFS(filepath.Join(h.dir, "nn0"))); err != nil {
		return err
	}
	for i := range h.NameNodes {
		s, err := h.startDaemon(fmt.Sprint("nn", i), nameNodeClass)
		if err != nil {
			return err
		}
		h.nameNodes = append(h.nameNodes, s)
	}
	for i := range h.dataNodes {
		if err := h.launchDataNode(i); err != nil {
			return err
		}
	}
	for _, s := range h.nameNodes {
		if err := s.awaitLog(ctx, "NameNode RPC up at"); err != nil {
			return err
		}
	}
	if err := h.transition(ctx, "-transitionToActive", h.active); err != nil {
		return err
	}
	for i := range h.dataNodes {
		if err := h.awaitDataNode(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

// configure writes one set of site files for all daemons, which differ in the
// system properties that start with "peer.".
func (h *HDFS) configure() error {
	ports, err := freePorts(4 + len(h.dataNodes))
	if err != nil {
		return err
	}
	const anyPort = "127.0.0.1:0"
	site := map[string]string{
		"dfs.nameservices":                                     NameService,
		"dfs.ha.namenodes." + NameService:                      "nn0,nn1",
		"dfs.ha.namenode.id":                                   "${peer.id}",
		"dfs.client.failover.proxy.provider." + NameService:    "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
		"dfs.namenode.name.dir":                                "file://" + h.dir + "/${peer.id}",
		"dfs.namenode.shared.edits.dir":                        "file://" + h.dir + "/edits",
		"dfs.namenode.datanode.registration.ip-hostname-check": "false",
		"dfs.namenode.redundancy.considerLoad":                 "false",
		"dfs.namenode.safemode.extension":                      "0",
		"dfs.datanode.data.dir":                                "file://" + h.dir + "/${peer.id}",
		"dfs.datanode.hostname":                                "${peer.host}",
		"dfs.datanode.address":                                 "127.0.0.1:${peer.port}",
		"dfs.datanode.ipc.address":                             anyPort,
		"dfs.datanode.http.address":                            anyPort,
		"dfs.heartbeat.interval":                               "1s",
		"dfs.blocksize":                                        fmt.Sprint(BlockSize),
		"dfs.replication":                                      "1",
		"peer.port":                                            "0", // the NameNodes parse the address too
	}
	for i := range h.NameNodes {
		h.NameNodes[i] = loopback(ports[i])
		suffix := fmt.Sprintf(".%s.nn%d", NameService, i)
		site["dfs.namenode.rpc-address"+suffix] = h.NameNodes[i]
		site["dfs.namenode.http-address"+suffix] = loopback(ports[2+i])
	}
	h.dataPorts = ports[4:]
	maps.Copy(site, h.more)
	core := map[string]string{"fs.defaultFS": "hdfs://" + NameService, "hadoop.tmp.dir": filepath.Join(h.dir, "tmp")}
	maps.Copy(core, h.more)
	return errors.Join(
		os.MkdirAll(h.Hadoop.ConfDir, 0o777),
		os.MkdirAll(filepath.Join(h.dir, "edits"), 0o777),
		WriteSite(filepath.Join(h.Hadoop.ConfDir, "hdfs-site.xml"), site),
		WriteSite(filepath.Join(h.Hadoop.ConfDir, "core-site.xml"), core),
	)
}

func (h *HDFS) startDaemon(id string, args ...string) (*server, error) {
	args = append([]string{"-Dpeer.id=" + id, "-Djava.io.tmpdir=" + h.dir}, args...)
	return startServer(h.Hadoop.Java(context.Background(), args...), filepath.Join(h.dir, id+".log"))
}

func (h *HDFS) launchDataNode(i int) error {
	s, err := h.startDaemon(fmt.Sprint("dn", i),
		"-Dpeer.host="+DataNodeHost(i), fmt.Sprint("-Dpeer.port=", h.dataPorts[i]), dataNodeClass)
	if err == nil {
		h.dataNodes[i] = s
	}
	return err
}

// awaitDataNode waits for a block report to each NameNode, which follows the
// first heartbeat.
func (h *HDFS) awaitDataNode(ctx context.Context, i int) error {
	for _, address := range h.NameNodes {
		if err := h.dataNodes[i].awaitLog(ctx, address+",  containing"); err != nil {
			return err
		}
	}
	return nil
}

func (h *HDFS) transition(ctx context.Context, verb string, nameNode int) error {
	return run(h.Hadoop.Java(ctx, "org.apache.hadoop.hdfs.tools.DFSHAAdmin", verb, fmt.Sprint("nn", nameNode)))
}

// Failover swaps the NameNodes' roles. For a moment neither is active.
func (h *HDFS) Failover(ctx context.Context) error {
	if err := h.transition(ctx, "-transitionToStandby", h.active); err != nil {
		return err
	}
	h.active = 1 - h.active
	return h.transition(ctx, "-transitionToActive", h.active)
}

// KillDataNode ends a DataNode with SIGKILL.
func (h *HDFS) KillDataNode(i int) { h.dataNodes[i].kill() }

// RestartDataNode brings a killed DataNode back with its blocks.
func (h *HDFS) RestartDataNode(ctx context.Context, i int) error {
	if err := h.launchDataNode(i); err != nil {
		return err
	}
	return h.awaitDataNode(ctx, i)
}

// Close ends all processes.
func (h *HDFS) Close() {
	for _, s := range slices.Concat(h.dataNodes, h.nameNodes) {
		if s != nil {
			s.kill()
		}
	}
}
