package submission

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
)

// sealEnvironment keeps a launch's variables out of the Raft log and snapshots.
func (g *Gate) sealEnvironment(launch *heddlev1.Launch) error {
	if len(launch.GetSealedEnvironment()) > 0 {
		return status.Error(codes.InvalidArgument, "a submission may not set sealed_environment")
	}
	if len(launch.GetEnvironment()) == 0 {
		return nil
	}
	data, err := proto.Marshal(&heddlev1.Launch{Environment: launch.GetEnvironment()})
	launch.Environment, launch.SealedEnvironment = nil, g.Authority.Seal(data)
	return err
}

// Unsealed returns a copy of launch with its variables. One whose key has been
// retired stays sealed, and a node that is given it says so.
func (g *Gate) Unsealed(launch *heddlev1.Launch) *heddlev1.Launch {
	if len(launch.GetSealedEnvironment()) == 0 {
		return launch
	}
	opened := new(heddlev1.Launch)
	if data, err := g.Authority.Open(launch.GetSealedEnvironment()); err != nil || proto.Unmarshal(data, opened) != nil {
		return launch
	}
	proto.Merge(opened, launch)
	opened.SealedEnvironment = nil
	return opened
}
