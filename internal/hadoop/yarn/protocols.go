// Package yarn converts between Heddle's ids and resources and YARN's messages, and has what
// the parties to YARN's protocols must agree on.
package yarn

import (
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
)

// Front is the name by which launches ask for the front, and nodes and ResourceManagers offer it.
const Front = yarnterms.Front

// The protocols, as calls name them.
const (
	ClientProtocol    = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
	MasterProtocol    = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"
	ContainerProtocol = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"
	HistoryProtocol   = "org.apache.hadoop.mapreduce.v2.api.HSClientProtocolPB"
)

// The kinds of token, by which Java picks one for a protocol.
const (
	ClientTokenKind    = "RM_DELEGATION_TOKEN"
	HistoryTokenKind   = "MR_DELEGATION_TOKEN"
	MasterTokenKind    = "YARN_AM_RM_TOKEN"
	NodeTokenKind      = "NMToken"
	ContainerTokenKind = "ContainerToken"
)

// Site files name these variables instead of addresses, because frameworks ship the client's
// settings to a master whose addresses are not yet known.
const (
	// SchedulerVariable holds the address of the master protocol.
	SchedulerVariable = "HEDDLE_YARN_SCHEDULER"
	// ProxyVariable holds the address of the proxy for the framework's page.
	ProxyVariable = "HEDDLE_YARN_PROXY"
)

// The exit statuses of a container that did not end by itself.
const (
	ExitAborted        = -100
	ExitDisksFailed    = -101
	ExitPreempted      = -102
	ExitOutOfMemory    = -104
	ExitKilledByMaster = -105
	ExitInvalid        = -1000
)

const exceptions = "org.apache.hadoop.yarn.exceptions."

// The classes of exception, for [ipc.Errorf].
const (
	Exception              = ipc.YarnException
	Unsupported            = ipc.Unsupported
	ApplicationNotFound    = exceptions + "ApplicationNotFoundException"
	AttemptNotFound        = exceptions + "ApplicationAttemptNotFoundException"
	ContainerNotFound      = exceptions + "ContainerNotFoundException"
	MasterNotRegistered    = exceptions + "ApplicationMasterNotRegisteredException"
	InvalidMasterRequest   = exceptions + "InvalidApplicationMasterRequestException"
	InvalidResourceRequest = exceptions + "InvalidResourceRequestException"
	InvalidContainer       = exceptions + "InvalidContainerException"
	NodeNotReady           = exceptions + "NMNotYetReadyException"
)

// Serialize returns an error as a response lists it for one of several containers.
func Serialize(err error) *yarnpb.SerializedException {
	exception := ipc.AsError(err)
	return &yarnpb.SerializedException{ClassName: &exception.Class, Message: &exception.Text, Trace: new("")}
}
