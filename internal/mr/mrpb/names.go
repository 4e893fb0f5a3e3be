// Package mrpb is the private contract between a MapReduce job's client,
// ApplicationMaster and workers.
package mrpb

import (
	"encoding/binary"
	"fmt"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/base/seal"
)

// What a job's containers find in their working directory and environment.
const (
	// BinaryFile is the job's own executable.
	BinaryFile = ".heddle-job"
	// JobFile holds the [Job], encrypted, since its properties may be secrets.
	JobFile = ".heddle-job.pb"
	// KeyVariable holds the key to [JobFile].
	KeyVariable = "HEDDLE_MR_KEY"
	// RoleVariable makes the executable act as [RoleMaster] or [RoleWorker].
	RoleVariable = "HEDDLE_MR_ROLE"
	// MasterVariable gives a worker the address of its ApplicationMaster.
	MasterVariable = "HEDDLE_MR_MASTER"
)

// The values of [RoleVariable].
const (
	RoleMaster = "master"
	RoleWorker = "worker"
)

// RejectedDir is the folder of an output that lists the bad records.
const RejectedDir = "_rejected"

// ExitDisconnected is the exit status of a worker whose stream has ended. Any
// other exit during an attempt is held against the task.
const ExitDisconnected = 75

// ShippedJob reads the job that was shipped to this container.
func ShippedJob() (*Job, error) {
	data, err := os.ReadFile(JobFile)
	if err == nil {
		data, err = seal.Open([]byte(os.Getenv(KeyVariable)), data)
	}
	if err != nil {
		return nil, fmt.Errorf("read the job: %w", err)
	}
	job := new(Job)
	if err := proto.Unmarshal(data, job); err != nil {
		return nil, fmt.Errorf("read the job: %w", err)
	}
	return job, nil
}

// SideFile is the name in [Job.SideDir] of a file, counted across the job's side
// inputs. It keeps the suffix, which tells the compression.
func SideFile(number int, origin string) string { return strconv.Itoa(number) + path.Ext(origin) }

// Writer is the name under which the job holds back its output. No other job
// has it, on any cluster.
func (j *Job) Writer(application string) string {
	return strings.TrimSuffix(application+"-"+j.GetNonce(), "-")
}

// Name is unique in the job and fit for a file name.
func (a *AttemptID) Name() string {
	return fmt.Sprintf("s%d-t%d-m%d-a%d", a.GetStage(), a.GetTask(), a.GetMasterAttempt(), a.GetNumber())
}

// Describe names an attempt for users, as the pages do.
func (p *Plan) Describe(a *AttemptID) string {
	return fmt.Sprintf("%s %d, attempt %d", p.GetStages()[a.GetStage()].GetName(), a.GetTask(), a.GetNumber()+1)
}

// InputDigest is one source task's term in [Success.InputDigest]. The terms are
// summed, so one number records which outputs an attempt read, in any order.
// An output with no file has the digest zero.
func InputDigest(stage, task uint32, outputDigest uint64) uint64 {
	var term [16]byte
	binary.LittleEndian.PutUint32(term[0:], stage)
	binary.LittleEndian.PutUint32(term[4:], task)
	binary.LittleEndian.PutUint64(term[8:], outputDigest)
	return xxh3.Hash(term[:])
}
