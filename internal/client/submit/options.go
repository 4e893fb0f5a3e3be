package submit

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/embedded"
)

// Options are what a user may say about an application of any framework. A zero value selects the default.
type Options struct {
	// Cluster is a client file, and Local asks for the embedded cluster.
	Cluster  string
	Local    bool
	Embedded embedded.Options

	Name      string
	Queue     string
	NodeLabel string
	Priority  int32
	Timeout   time.Duration
	SubmitKey string
	// Detach makes [Run] print the job's id and return.
	Detach bool
	// LeaderTimeout is how long to wait for a cluster that has no leader.
	LeaderTimeout time.Duration
	// Quiet leaves out progress and the summary, but not warnings or errors.
	Quiet bool

	// Memory, CPUs and GPUs are the size of one task container.
	Memory       units.Bytes
	CPUs         units.CPUs
	GPUs         units.GPUs
	MasterMemory units.Bytes

	MasterAttempts uint32
	// Binary is this program as built for the nodes, if they cannot run this one.
	Binary string
}

// AddFlags defines a flag for each option, with its present value as the default.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Cluster, "cluster", o.Cluster, cli.ClusterFlagUsage)
	flags.BoolVar(&o.Local, "local", o.Local, "run on an embedded cluster even if there is a client file")
	cli.SizeFlag(flags, &o.Embedded.NodeMemory, "node-memory", "memory of the embedded cluster (default: 80% of the machine's)")
	flags.Var(&o.Embedded.NodeCPUs, "node-cpus", "CPUs of the embedded cluster (default: the machine's)")
	flags.StringVar(&o.Embedded.WorkDir, "work-dir", o.Embedded.WorkDir,
		"`folder` for the embedded cluster's scratch files (default: in the user's cache folder)")

	flags.StringVar(&o.Name, "name", o.Name, "the job's `name` in listings")
	flags.StringVar(&o.Queue, "queue", o.Queue, "the `queue` to run in")
	flags.StringVar(&o.NodeLabel, "node-label", o.NodeLabel, "run tasks only on nodes with this `label`")
	flags.Int32Var(&o.Priority, "priority", o.Priority, "a job with a greater `number` goes first")
	flags.DurationVar(&o.Timeout, "timeout", o.Timeout, "fail the job if it takes longer than this, waiting included")
	flags.StringVar(&o.SubmitKey, "submit-key", o.SubmitKey, "attach to the same job if it runs or has succeeded with this `key`")
	flags.BoolVar(&o.Detach, "detach", o.Detach, "print the job's id and leave it running")
	flags.DurationVar(&o.LeaderTimeout, "patience", o.LeaderTimeout,
		"give up on a cluster that has had no leader for this long (default 15m while the job is pending or running, else 15s)")
	flags.StringVar(&o.Binary, "binary", o.Binary, "ship this `file`, the same program built for the nodes' operating system and processor")
	flags.BoolVarP(&o.Quiet, "quiet", "q", o.Quiet, "print only warnings and errors")

	cli.SizeFlag(flags, &o.Memory, "memory", "memory of one task container, as in 512MiB (default: a core's share of a node, up to 1GiB)")
	flags.Var(&o.CPUs, "cpus", "CPUs of one task container (default 1)")
	flags.Var(&o.GPUs, "gpus", "GPUs of one task container, which finds them in CUDA_VISIBLE_DEVICES")
	cli.SizeFlag(flags, &o.MasterMemory, "master-memory", "memory of the ApplicationMaster (default 128MiB)")
	flags.Uint32Var(&o.MasterAttempts, "master-attempts", o.MasterAttempts,
		"fail the job once its ApplicationMaster has failed this many `times` (default: the cluster's)")
}

// Check refuses options that contradict each other or are out of range.
func (o *Options) Check() error {
	switch {
	case o.Local && o.Cluster != "":
		return cli.Usagef("--local and --cluster name two places to run: give one")
	case o.Timeout < 0:
		return cli.Usagef("--timeout cannot be negative")
	case o.LeaderTimeout < 0:
		return cli.Usagef("--patience cannot be negative")
	default:
		return nil
	}
}
