package deploy

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/identity"
	"github.com/heddle/heddle/internal/identity/identitytest"
	"github.com/heddle/heddle/test/harness"
)

type route struct{ server, caller identity.Role }

var (
	userToManager   = route{identity.ResourceManager, identity.User}
	nodeToManager   = route{identity.ResourceManager, identity.Node}
	masterToManager = route{identity.ResourceManager, identity.Application}
	masterToNode    = route{identity.Node, identity.Application}
	managerToNode   = route{identity.Node, identity.ResourceManager}
)

var routes = map[string]route{
	heddlev1.ClientService_HasFile_FullMethodName:              userToManager,
	heddlev1.ClientService_UploadFile_FullMethodName:           userToManager,
	heddlev1.ClientService_Submit_FullMethodName:               userToManager,
	heddlev1.ClientService_GetApplication_FullMethodName:       userToManager,
	heddlev1.ClientService_WatchApplication_FullMethodName:     userToManager,
	heddlev1.ClientService_ListApplications_FullMethodName:     userToManager,
	heddlev1.ClientService_KillApplication_FullMethodName:      userToManager,
	heddlev1.ClientService_ReadLogs_FullMethodName:             userToManager,
	heddlev1.ClientService_GetCluster_FullMethodName:           userToManager,
	heddlev1.ClientService_ListNodes_FullMethodName:            userToManager,
	heddlev1.ClientService_UpdateApplication_FullMethodName:    userToManager,
	heddlev1.ClientService_UpdateNode_FullMethodName:           userToManager,
	heddlev1.ClientService_ListQueues_FullMethodName:           userToManager,
	heddlev1.ClientService_ApplyQueues_FullMethodName:          userToManager,
	heddlev1.ClientService_GetReport_FullMethodName:            userToManager,
	heddlev1.ClientService_IssueToken_FullMethodName:           userToManager,
	heddlev1.AdminService_AddResourceManager_FullMethodName:    userToManager,
	heddlev1.AdminService_RemoveResourceManager_FullMethodName: userToManager,
	heddlev1.AdminService_UpgradeCluster_FullMethodName:        userToManager,
	heddlev1.AdminService_SaveSnapshot_FullMethodName:          userToManager,
	heddlev1.ClientService_RenewCredentials_FullMethodName:     userToManager,
	heddlev1.ClientService_Revoke_FullMethodName:               userToManager,
	heddlev1.ClientService_ListRevocations_FullMethodName:      userToManager,
	heddlev1.AdminService_InviteNode_FullMethodName:            userToManager,
	heddlev1.AdminService_Examine_FullMethodName:               userToManager,
	heddlev1.JoinService_Join_FullMethodName:                   {identity.ResourceManager, identity.Invitee},
	heddlev1.InspectionService_Inspect_FullMethodName:          managerToNode,
	heddlev1.TrackerService_Connect_FullMethodName:             nodeToManager,
	heddlev1.MasterService_Connect_FullMethodName:              masterToManager,
	heddlev1.MasterService_Claim_FullMethodName:                masterToManager,
	heddlev1.MasterService_Decide_FullMethodName:               masterToManager,
	heddlev1.MasterService_Finish_FullMethodName:               masterToManager,
	heddlev1.NodeService_StartContainer_FullMethodName:         masterToNode,
	heddlev1.NodeService_ReservePorts_FullMethodName:           masterToNode,
	heddlev1.NodeService_GetExit_FullMethodName:                masterToNode,
	heddlev1.NodeService_ReadFiles_FullMethodName:              masterToNode,
	heddlev1.NodeService_PutRecord_FullMethodName:              masterToNode,
	heddlev1.NodeService_GetRecord_FullMethodName:              masterToNode,
	heddlev1.NodeService_ListRecords_FullMethodName:            masterToNode,
	heddlev1.NodeService_PutReport_FullMethodName:              masterToNode,
	heddlev1.NodeService_ReadLogs_FullMethodName:               managerToNode,
}

func TestEveryMethodHasARoute(t *testing.T) {
	found := 0
	protoregistry.GlobalFiles.RangeFilesByPackage("heddle.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				found++
				if method := fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(j).Name()); routes[method] == (route{}) {
					t.Errorf("%s is missing from routes", method)
				}
			}
		}
		return true
	})
	if found != len(routes) {
		t.Errorf("the protocol has %d methods, and routes %d", found, len(routes))
	}
}

func TestEveryMethodRefusesTheWrongCredentials(t *testing.T) {
	s, manager, node := startCluster(t)
	addresses := map[identity.Role]string{identity.ResourceManager: manager, identity.Node: node}
	own, err := identity.LoadAuthority(s.Path(managerDir, "authority.pem"))
	check(t, err)
	foreign := identitytest.New(t).Authority
	issue := func(authority *identity.Authority, role identity.Role, lifetime time.Duration) *tls.Certificate {
		data, err := authority.Issue(identity.Identity{Role: role, Name: "caller", Attempt: 1}, lifetime)
		check(t, err)
		pair, err := tls.X509KeyPair(data, data)
		check(t, err)
		return &pair
	}
	trust, err := identity.Load(s.Path("cluster/users/root/user.pem"), identity.User)
	check(t, err)

	for method, route := range routes {
		// admitted tells whether a call got past the handshake and the check of its role.
		admitted := func(certificate *tls.Certificate) (bool, error) {
			config := trust.ClientTLS(route.server)
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil }
			err := call(t, addresses[route.server], config, method)
			answer := status.Convert(err)
			forRole := answer.Code() == codes.PermissionDenied && strings.HasSuffix(answer.Message(), "may not call "+method)
			return !forRole && answer.Code() != codes.Unavailable, err
		}
		if ok, err := admitted(issue(own, route.caller, time.Hour)); !ok {
			t.Errorf("%s refuses a %s: %v", method, route.caller, err)
		}
		wrong := map[string]*tls.Certificate{
			"no":      {},
			"foreign": issue(foreign, route.caller, time.Hour),
			"expired": issue(own, route.caller, -time.Minute),
		}
		for _, role := range []identity.Role{identity.User, identity.Node, identity.ResourceManager, identity.Application, identity.Invitee} {
			if role != route.caller {
				wrong[string(role)] = issue(own, role, time.Hour)
			}
		}
		for kind, certificate := range wrong {
			if ok, err := admitted(certificate); ok {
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
