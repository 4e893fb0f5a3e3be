//go:build bench

package bench

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/base/wake"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
)

var generatedTask = units.Resources(units.GiB, units.CPU)

// generatedCPU is what each container is reported to have used.
const generatedCPU = 3 * time.Second

// A loadGenerator simulates nodes and ApplicationMasters that speak the real protocol, each on
// connections of its own, but run nothing.
type loadGenerator struct {
	t         *testing.T
	ctx       context.Context
	addresses []string
	running   sync.WaitGroup
	authority *identity.Authority
	// prompt has each exit wake its node's link, as in a NodeManager. Otherwise exits go with the next heartbeat.
	prompt bool
	// each is how many containers an ApplicationMaster keeps.
	each atomic.Int64
	// lifetime is the containers' average, in nanoseconds. A change holds for those that run, too.
	lifetime, welcomed atomic.Int64
	// grants counts those that the ApplicationMasters have heard of.
	grants atomic.Int64

	mu      sync.Mutex
	ledgers map[string]*ledger
}

func (g *loadGenerator) ledgerOf(application string) *ledger {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ledgers[application] == nil {
		g.ledgers[application] = new(ledger)
	}
	return g.ledgers[application]
}

type life struct {
	began time.Time
	// length is a multiple of the average.
	length float64
	told   *ledger
}

func follow[Up, Down any](g *loadGenerator, pem []byte, link failover.Link[Up, Down]) {
	g.running.Go(func() {
		credentials, err := identity.Parse(pem)
		if err != nil {
			g.t.Error(err)
			return
		}
		leader, err := failover.Dial(g.addresses, credentials)
		if err != nil {
			g.t.Error(err)
			return
		}
		defer leader.Close()
		if err := link.Run(g.ctx, leader); g.ctx.Err() == nil {
			g.t.Errorf("%s was sent away: %v", credentials.Name, err)
		}
	})
}

// addNode starts a node, which reports the containers whose time is up.
func (g *loadGenerator) addNode(name string, pem []byte, capacity *heddlev1.Resources) {
	var mu sync.Mutex
	var connected, reconnected bool
	lives, reported, masters := map[uint64]life{}, map[uint64]bool{}, map[uint64]bool{}
	news := make(chan struct{}, 1)
	follow(g, pem, failover.Link[heddlev1.NodeReport, heddlev1.NodeOrders]{
		Open: func(ctx context.Context,
			conn grpc.ClientConnInterface) (grpc.BidiStreamingClient[heddlev1.NodeReport, heddlev1.NodeOrders], error) {
			return heddlev1.NewTrackerServiceClient(conn).Connect(ctx)
		},
		Hello: func() *heddlev1.NodeReport {
			return &heddlev1.NodeReport{
				Hello: &heddlev1.NodeHello{ProtocolVersion: heddlev1.ProtocolVersion, StateId: name, Address: "127.0.0.1:0", Capacity: capacity},
			}
		},
		Receive: func(orders *heddlev1.NodeOrders) error {
			mu.Lock()
			defer mu.Unlock()
			if orders.GetWelcome() != nil {
				if !connected {
					g.welcomed.Add(1)
				}
				connected, reconnected = true, connected
				clear(reported)
			}
			for _, assigned := range orders.GetAssigned() {
				id := assigned.GetContainer().GetId()
				if _, known := lives[id]; known || masters[id] {
					continue
				}
				told := g.ledgerOf(assigned.GetContainer().GetApplicationId())
				if assigned.GetLaunch() != nil {
					masters[id] = true
					g.addMaster(assigned.GetCredentials(), told)
					continue
				}
				told.add(&told.assigned, id)
				lives[id] = life{began: time.Now(), length: 2 * rand.Float64(), told: told}
				if g.prompt {
					time.AfterFunc(time.Duration(lives[id].length*float64(g.lifetime.Load()))+1, func() { wake.Up(news) })
				}
			}
			for _, id := range orders.GetAcknowledged() {
				if life, known := lives[id]; known {
					life.told.add(&life.told.acknowledged, id)
				} else if !reconnected { // After a reconnection, an exit may be reported and acknowledged again.
					return fmt.Errorf("container %d was acknowledged twice, or never assigned", id)
				}
				delete(lives, id)
				delete(reported, id)
			}
			return nil
		},
		Next: func() *heddlev1.NodeReport {
			mu.Lock()
			defer mu.Unlock()
			report, now, lifetime := new(heddlev1.NodeReport), time.Now(), float64(g.lifetime.Load())
			for id, life := range lives {
				if float64(now.Sub(life.began)) >= life.length*lifetime && !reported[id] {
					reported[id] = true
					report.Exits = append(report.Exits, &heddlev1.Exit{
						ContainerId: id, Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED,
						PeakMemoryBytes: 600 << 20, CpuMillis: generatedCPU.Milliseconds(), MemoryMebibyteMillis: 2_000_000,
					})
				}
			}
			return report
		},
		Wake:     news,
		Answered: func(report *heddlev1.NodeReport) bool { return len(report.GetExits()) > 0 },
	})
}

// addMaster starts an ApplicationMaster, which asks for a container as each ends.
func (g *loadGenerator) addMaster(pem []byte, told *ledger) {
	var mu sync.Mutex
	var connected bool
	var lastSeen uint64
	held, news := map[uint64]bool{}, make(chan struct{}, 1)
	granted := func(id uint64) {
		held[id], lastSeen = true, max(lastSeen, id)
		told.add(&told.granted, id)
		g.grants.Add(1)
	}
	ended := func(id uint64) {
		delete(held, id)
		told.add(&told.ended, id)
		wake.Up(news)
	}
	follow(g, pem, failover.Link[heddlev1.MasterUpdate, heddlev1.MasterOrders]{
		Open: func(ctx context.Context,
			conn grpc.ClientConnInterface) (grpc.BidiStreamingClient[heddlev1.MasterUpdate, heddlev1.MasterOrders], error) {
			return heddlev1.NewMasterServiceClient(conn).Connect(ctx)
		},
		Hello: func() *heddlev1.MasterUpdate {
			return &heddlev1.MasterUpdate{Hello: &heddlev1.MasterHello{ProtocolVersion: heddlev1.ProtocolVersion}}
		},
		Receive: func(orders *heddlev1.MasterOrders) error {
			mu.Lock()
			defer mu.Unlock()
			if welcome := orders.GetWelcome(); welcome != nil {
				if connected {
					told.openGap(lastSeen)
				}
				connected = true
				gone := maps.Clone(held)
				for _, live := range welcome.GetGrants() {
					id := live.GetContainer().GetId()
					if delete(gone, id); !held[id] {
						granted(id)
					}
				}
				for id := range gone {
					ended(id)
				}
			}
			for _, event := range orders.GetEvents() {
				if grant := event.GetGranted(); grant != nil {
					c := grant.GetContainer()
					if g.prompt && !g.authority.TokenKey(c.GetNode().GetName()).Verify(grant.GetToken(), c) {
						return fmt.Errorf("the token of container %d is not valid", c.GetId())
					}
					granted(c.GetId())
					told.closeGaps(c.GetId())
				} else if exit := event.GetEnded(); exit != nil {
					ended(exit.GetContainerId())
				}
			}
			return nil
		},
		Next: func() *heddlev1.MasterUpdate {
			mu.Lock()
			defer mu.Unlock()
			return &heddlev1.MasterUpdate{Demand: &heddlev1.Demand{
				LastSeenContainer: lastSeen,
				Requests:          []*heddlev1.ContainerRequest{{Id: 1, Resources: generatedTask, Count: uint32(max(int(g.each.Load())-len(held), 0))}},
			}}
		},
		Wake: news,
	})
}
