package yarn

import (
	"fmt"
	"net"
	"strconv"

	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
)

// ApplicationProto converts an application's id. It returns nil for what is none.
func ApplicationProto(application string) *yarnpb.ApplicationId {
	id := &yarnpb.ApplicationId{Id: new(int32), ClusterTimestamp: new(int64)}
	if _, err := fmt.Sscanf(application, "application_%d_%d", id.ClusterTimestamp, id.Id); err != nil || ApplicationOf(id) != application {
		return nil
	}
	return id
}

// ApplicationOf undoes [ApplicationProto].
func ApplicationOf(id *yarnpb.ApplicationId) string {
	return fmt.Sprintf("application_%d_%04d", id.GetClusterTimestamp(), id.GetId())
}

// AttemptProto returns the id of one of an application's attempts.
func AttemptProto(application string, attempt uint32) *yarnpb.ApplicationAttemptId {
	return &yarnpb.ApplicationAttemptId{ApplicationId: ApplicationProto(application), AttemptId: new(int32(attempt))}
}

// ContainerProto returns the id of a container that was granted to an attempt.
func ContainerProto(application string, attempt uint32, container uint64) *yarnpb.ContainerId {
	return &yarnpb.ContainerId{AppAttemptId: AttemptProto(application, attempt), Id: new(int64(container))}
}

// ContainerOf undoes [ContainerProto].
func ContainerOf(id *yarnpb.ContainerId) (application string, attempt uint32, container uint64) {
	return ApplicationOf(id.GetAppAttemptId().GetApplicationId()), uint32(id.GetAppAttemptId().GetAttemptId()), uint64(id.GetId())
}

// ContainerName spells an id as Java does.
func ContainerName(id *yarnpb.ContainerId) string { return yarnterms.ContainerID(ContainerOf(id)) }

// NodeProto returns the id of the node that serves the container protocol at HOST:PORT.
func NodeProto(address string) *yarnpb.NodeId {
	host, port, _ := net.SplitHostPort(address) // A node without an address gets an id that none can dial.
	number, _ := strconv.ParseUint(port, 10, 16)
	return &yarnpb.NodeId{Host: &host, Port: new(int32(number))}
}

// NodeAddress undoes [NodeProto].
func NodeAddress(id *yarnpb.NodeId) string {
	return net.JoinHostPort(id.GetHost(), strconv.Itoa(int(id.GetPort())))
}
