package deploy

import (
	"context"
	"crypto/tls"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/test/internal/harness"
)

var roles = []identity.Role{identity.User, identity.Node, identity.ResourceManager, identity.Application, identity.Invitee}

type route struct{ server, caller identity.Role }

var (
	userToManager   = route{identity.ResourceManager, identity.User}
	nodeToManager   = route{identity.ResourceManager, identity.Node}
	masterToManager = route{identity.ResourceManager, identity.Application}
	masterToNode    = route{identity.Node, identity.Application}
	workerToMaster  = route{identity.Application, identity.Application}
	managerToNode   = route{identity.Node, identity.ResourceManager}
)

var routes = map[string]route{
	mrpb.WorkService_Work_FullMethodName:                       workerToMaster,
	heddlev1.ClientService_HasFile_FullMethodName:              userToManager,
	heddlev1.ClientService_UploadFile_FullMethodName:           userToManager,
	heddlev1.ClientService_ReserveApplication_FullMethodName:   userToManager,
	heddlev1.ClientService_Submit_FullMethodName:               userToManager,
	heddlev1.ClientService_GetApplication_FullMethodName:       userToManager,
	heddlev1.ClientService_WatchApplication_FullMethodName:     userToManager,
	heddlev1.ClientService_ListApplications_FullMethodName:     userToManager,
	heddlev1.ClientService_KillApplication_FullMethodName:      userToManager,
	heddlev1.ClientService_ReadLogs_FullMethodName:             userToManager,
	heddlev1.ClientService_GetCluster_FullMethodName:           userToManager,
	heddlev1.ClientService_ListNodes_FullMethodName:            userToManager,
	heddlev1.ClientService_UpdateApplication_FullMethodName:    userToManager,
	heddlev1.ClientService_SetSecret_FullMethodName:            userToManager,
	heddlev1.ClientService_UpdateNode_FullMethodName:           userToManager,
	heddlev1.ClientService_GetNode_FullMethodName:              userToManager,
	heddlev1.ClientService_RemoveNode_FullMethodName:           userToManager,
	heddlev1.ClientService_GetBrowserAuthority_FullMethodName:  userToManager,
	heddlev1.ClientService_ListQueues_FullMethodName:           userToManager,
	heddlev1.ClientService_ApplyQueues_FullMethodName:          userToManager,
	heddlev1.ClientService_GetReport_FullMethodName:            userToManager,
	heddlev1.ClientService_GetUsage_FullMethodName:             userToManager,
	heddlev1.ClientService_IssueToken_FullMethodName:           userToManager,
	heddlev1.AdminService_AddResourceManager_FullMethodName:    userToManager,
	heddlev1.AdminService_RemoveResourceManager_FullMethodName: userToManager,
	heddlev1.AdminService_UpgradeCluster_FullMethodName:        userToManager,
	heddlev1.AdminService_SaveSnapshot_FullMethodName:          userToManager,
	heddlev1.ClientService_RenewCredentials_FullMethodName:     userToManager,
	heddlev1.ClientService_GetSession_FullMethodName:           userToManager,
	heddlev1.ClientService_EndSession_FullMethodName:           userToManager,
	heddlev1.ClientService_AllowProxies_FullMethodName:         userToManager,
	heddlev1.ClientService_Revoke_FullMethodName:               userToManager,
	heddlev1.ClientService_ListRevocations_FullMethodName:      userToManager,
	heddlev1.AdminService_InviteNode_FullMethodName:            userToManager,
	heddlev1.AdminService_Examine_FullMethodName:               userToManager,
	heddlev1.AuthorityService_CheckRetirement_FullMethodName:   {identity.ResourceManager, identity.ResourceManager},
	heddlev1.JoinService_Join_FullMethodName:                   {identity.ResourceManager, identity.Invitee},
	heddlev1.InspectionService_Inspect_FullMethodName:          managerToNode,
	heddlev1.TrackerService_Connect_FullMethodName:             nodeToManager,
	heddlev1.MasterService_Connect_FullMethodName:              masterToManager,
	heddlev1.MasterService_Claim_FullMethodName:                masterToManager,
	heddlev1.MasterService_Decide_FullMethodName:               masterToManager,
	heddlev1.MasterService_Finish_FullMethodName:               masterToManager,
	heddlev1.MasterService_GetSecret_FullMethodName:            masterToManager,
	heddlev1.NodeService_StartContainer_FullMethodName:         masterToNode,
	heddlev1.NodeService_ReservePorts_FullMethodName:           masterToNode,
	heddlev1.NodeService_HasStarted_FullMethodName:             masterToNode,
	heddlev1.NodeService_GetExit_FullMethodName:                masterToNode,
	heddlev1.NodeService_ReadFiles_FullMethodName:              masterToNode,
	heddlev1.NodeService_PutRecord_FullMethodName:              masterToNode,
	heddlev1.NodeService_GetRecord_FullMethodName:              masterToNode,
	heddlev1.NodeService_ListRecords_FullMethodName:            masterToNode,
	heddlev1.NodeService_PutReport_FullMethodName:              masterToNode,
	heddlev1.NodeService_ReadLogs_FullMethodName:               managerToNode,
}

func TestEveryMethodHasARoute(t *testing.T) {
	wantListed(t, `_FullMethodName\s*= "(/.*)"`, slices.Sorted(maps.Keys(routes)))
}

func TestEveryListenerRefusesTheWrongCredentials(t *testing.T) {
	c := startTarget(t)
	t.Run("gRPC", c.tryMethods)
	t.Run("Raft", c.tryRaft)
	t.Run("secrets", c.searchForSecrets)
	c.Write("finish", "")
	c.MustRun("app", "wait", c.job)
	t.Run("HTTP", c.tryPages)
	t.Run("large requests", c.tryLargeRequests)
	t.Run("revoked node", c.revokeNode)
}

// wrongFor has every kind of certificate that a listener for role must refuse.
// An application's and a ResourceManager's cannot be revoked, so their routes meet the others'.
func (c *target) wrongFor(t *testing.T, role identity.Role) map[string]*tls.Certificate {
	wrong := map[string]*tls.Certificate{
		"no":      {},
		"foreign": certificate(t, c.foreign, role, "caller", time.Hour),
		"expired": certificate(t, c.own, role, "caller", -time.Minute),
	}
	for revoked, held := range c.revoked {
		wrong["revoked "+string(revoked)] = held
	}
	for _, other := range roles {
		if other != role {
			wrong[string(other)] = certificate(t, c.own, other, "caller", time.Hour)
		}
	}
	return wrong
}

func (c *target) tryMethods(t *testing.T) {
	c.tryRoutes(t, routes)
	// Both kinds of service have this one.
	c.tryRoutes(t, map[string]route{heddlev1.InspectionService_Inspect_FullMethodName: {identity.ResourceManager, identity.ResourceManager}})
}

func (c *target) tryRoutes(t *testing.T, routes map[string]route) {
	for method, route := range routes {
		// admitted tells whether a call got past the handshake and the checks of its certificate.
		admitted := func(held *tls.Certificate) (bool, error) {
			err := call(t, c.addresses[route.server], c.showing(held, route.server), method)
			answer := status.Convert(err)
			forRole := answer.Code() == codes.PermissionDenied && strings.HasSuffix(answer.Message(), "may not call "+method)
			return !forRole && answer.Code() != codes.Unavailable && answer.Code() != codes.Unauthenticated, err
		}
		if ok, err := admitted(certificate(t, c.own, route.caller, "caller", time.Hour)); !ok {
			t.Errorf("%s refuses a %s: %v", method, route.caller, err)
		}
		for kind, held := range c.wrongFor(t, route.caller) {
			if ok, err := admitted(held); ok {
				t.Errorf("%s admits a caller with %s credentials: %v", method, kind, err)
			}
		}
	}
}

// call sends an empty request, which is the same on the wire for every method.
func call(t *testing.T, address string, config *tls.Config, method string) error {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithNoProxy())
	check(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	return conn.Invoke(ctx, method, new(emptypb.Empty), new(emptypb.Empty))
}

func (c *target) tryRaft(t *testing.T) {
	// A caller who is let in gets a greeting for its own, however little that says.
	greeted := func(held *tls.Certificate) bool {
		conn, err := net.Dial("tcp", c.addresses[identity.ResourceManager])
		check(t, err)
		defer conn.Close()
		_, err = io.WriteString(conn, "R")
		check(t, err)
		secure := tls.Client(conn, c.showing(held, identity.ResourceManager))
		if _, err = io.WriteString(secure, "\x00\x02{}"); err == nil {
			_, err = secure.Read(make([]byte, 1))
		}
		return err == nil
	}
	if !greeted(certificate(t, c.own, identity.ResourceManager, "caller", time.Hour)) {
		t.Error("Raft refuses a ResourceManager")
	}
	for kind, held := range c.wrongFor(t, identity.ResourceManager) {
		if greeted(held) {
			t.Errorf("Raft admits a caller with %s credentials", kind)
		}
	}
}
