//go:build bench

package bench

import (
	"context"
	"fmt"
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
	// The ApplicationMasters hear of grants and ends, and the nodes of assignments and acknowledgements.
	grants, ends, assignments, acknowledgements idCounter
}

// An idCounter counts containers, with a checksum that tells two sets of them apart.
type idCounter struct {
	count atomic.Int64
	sum   atomic.Uint64
}

func (c *idCounter) add(id uint64) {
	c.sum.Add(id * id * id)
	c.count.Add(1)
}

func (c *idCounter) equals(other *idCounter) bool {
	return c.count.Load() == other.count.Load() && c.sum.Load() == other.sum.Load()
}

type life struct {
	began time.Time
	// length is a multiple of the average.
	length float64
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
	var joined sync.Once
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
				joined.Do(func() { g.welcomed.Add(1) })
				clear(reported)
			}
			for _, assigned := range orders.GetAssigned() {
				id := assigned.GetContainer().GetId()
				if _, known := lives[id]; known || masters[id] {
					continue
				}
				if assigned.GetLaunch() != nil {
					masters[id] = true
					g.addMaster(assigned.GetCredentials())
					continue
				}
				g.assignments.add(id)
				lives[id] = life{began: time.Now(), length: 2 * rand.Float64()}
				if g.prompt {
					time.AfterFunc(time.Duration(lives[id].length*float64(g.lifetime.Load()))+1, func() { wake.Up(news) })
				}
			}
			for _, id := range orders.GetAcknowledged() {
				g.acknowledgements.add(id)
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
func (g *loadGenerator) addMaster(pem []byte) {
	var mu sync.Mutex
	var held int
	var lastSeen uint64
	news := make(chan struct{}, 1)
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
				held = len(welcome.GetGrants())
				for _, grant := range welcome.GetGrants() {
					lastSeen = max(lastSeen, grant.GetContainer().GetId())
				}
			}
			for _, event := range orders.GetEvents() {
				if grant := event.GetGranted(); grant != nil {
					held, lastSeen = held+1, grant.GetContainer().GetId()
					g.grants.add(lastSeen)
					if c := grant.GetContainer(); g.prompt && !g.authority.TokenKey(c.GetNode().GetName()).Verify(grant.GetToken(), c) {
						return fmt.Errorf("the token of container %d is not valid", lastSeen)
					}
				} else if exit := event.GetEnded(); exit != nil {
					held--
					g.ends.add(exit.GetContainerId())
					wake.Up(news)
				}
			}
			return nil
		},
		Next: func() *heddlev1.MasterUpdate {
			mu.Lock()
			defer mu.Unlock()
			return &heddlev1.MasterUpdate{Demand: &heddlev1.Demand{
				LastSeenContainer: lastSeen,
				Requests:          []*heddlev1.ContainerRequest{{Id: 1, Resources: generatedTask, Count: uint32(max(int(g.each.Load())-held, 0))}},
			}}
		},
		Wake: news,
	})
}
