package leader

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

// A stage is a rig on which the nodes and ApplicationMasters act by themselves.
type stage struct {
	*rig
	capacities map[string]*heddlev1.Resources
	fronts     map[string]string // By node.
	links      map[string]*NodeLink
	jobs       map[string]*job
	ends       map[uint64]time.Time
	random     *rand.Rand
	grants     int
}

// A job keeps count containers, and asks for another as each ends.
type job struct {
	*state.Application
	count int
	size  *heddlev1.Resources
	gang  bool
	// stubborn ones ignore their allowance.
	stubborn bool
	// lasts is how long a container runs, give or take half. Zero is for ever.
	lasts time.Duration

	link      *MasterLink
	orders    *tape[heddlev1.MasterOrders]
	limit     *heddlev1.Resources
	preempted int
}

func newStage(t testing.TB) *stage {
	s := &stage{
		rig: newRig(t, 0), capacities: map[string]*heddlev1.Resources{}, links: map[string]*NodeLink{}, fronts: map[string]string{},
		jobs: map[string]*job{}, ends: map[uint64]time.Time{}, random: rand.New(rand.NewPCG(1, 1)),
	}
	s.config.MaxApplications = 10_000
	s.config.Observe = func(event state.Event) {
		if _, ok := event.(state.Granted); ok {
			s.grants++
		}
	}
	return s
}

func (s *stage) addNodes(count int, capacity *heddlev1.Resources) {
	for range count {
		s.capacities[fmt.Sprint("node-", len(s.capacities)+1)] = capacity
	}
	s.play(Tick)
}

func (s *stage) addJob(name, user string, spec *heddlev1.ApplicationSpec, j *job) (refusal error) {
	spec.Master, j.size = &heddlev1.Launch{Command: []string{"master"}, Front: spec.GetMaster().GetFront()}, spec.LargestContainer
	if spec.LargestUnknown {
		spec.LargestContainer = nil
	}
	request := &heddlev1.SubmitRequest{Spec: spec, RequestId: name, RequestExpires: timestamppb.New(s.clock.Add(time.Minute))}
	s.Submit(user, request, func(_ *heddlev1.SubmitResponse, err error) {
		refusal = err
		if err == nil {
			j.Application, s.jobs[name] = s.state.Application(s.state.LastApplication()), j
		}
	})
	s.commit()
	return refusal
}

func (s *stage) play(duration time.Duration) {
	for range duration / Tick {
		s.pass(Tick)
		for _, name := range slices.Sorted(maps.Keys(s.capacities)) {
			s.playNode(name)
		}
		s.commit()
		for _, j := range state.InOrder(s.jobs) {
			s.playJob(j)
		}
		s.commit()
	}
	if err := s.state.Audit(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) playNode(name string) {
	if !s.links[name].isOpen() {
		hello := &heddlev1.NodeHello{
			ProtocolVersion: heddlev1.ProtocolVersion, StateId: "state", Address: name + ":1", Capacity: s.capacities[name],
		}
		if front := s.fronts[name]; front != "" {
			hello.Fronts = map[string]string{front: name + ":2"}
		}
		s.links[name] = s.ConnectNode(name, hello, new(tape[heddlev1.NodeOrders]))
		return
	}
	report := new(heddlev1.NodeReport)
	for _, c := range state.InOrder(s.state.Node(name).Containers) {
		if ends, ok := s.ends[c.Id]; c.Revoked {
			report.Exits = append(report.Exits, &heddlev1.Exit{ContainerId: c.Id, Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED})
		} else if ok && !s.clock.Before(ends) {
			report.Exits = append(report.Exits, &heddlev1.Exit{ContainerId: c.Id, Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED})
		}
	}
	s.NodeReport(s.links[name], report)
}

func (j *job) tasks() []*state.Container {
	return slices.DeleteFunc(state.InOrder(j.Containers), func(c *state.Container) bool { return c.IsMaster() || c.Revoked })
}

func (s *stage) playJob(j *job) {
	if j.Master == 0 {
		return
	}
	if !j.link.isOpen() {
		j.orders, j.limit = new(tape[heddlev1.MasterOrders]), nil
		j.link = s.ConnectMaster(masterOf(j.Application), &heddlev1.MasterHello{ProtocolVersion: heddlev1.ProtocolVersion}, j.orders)
	}
	for _, orders := range j.orders.sent {
		for _, event := range orders.GetEvents() {
			if allowance := event.GetAllowance(); allowance != nil {
				j.limit = allowance.GetLimit()
			}
			if ended := event.GetEnded(); ended.GetPreempted() && strings.Contains(ended.GetDiagnostics(), "preempted") {
				j.preempted++
			}
			if id := event.GetGranted().GetContainer().GetId(); id != 0 && j.lasts > 0 {
				s.ends[id] = s.clock.Add(j.lasts/2 + time.Duration(s.random.Int64N(int64(j.lasts))))
			}
		}
	}
	j.orders.sent = nil
	size, tasks := cmp.Or(j.Spec.GetLargestContainer(), j.size), j.tasks()
	demand := &heddlev1.Demand{
		LastSeenContainer: math.MaxUint64,
		Requests:          []*heddlev1.ContainerRequest{{Id: 1, Resources: size, Count: uint32(max(j.count-len(tasks), 0)), Gang: j.gang}},
	}
	// It gives up its oldest, which are not those that preemption would choose.
	for ; !j.stubborn && j.limit != nil && !resource.Of(size).Times(len(tasks)).Fits(resource.Of(j.limit)); tasks = tasks[1:] {
		demand.Release = append(demand.Release, tasks[0].Id)
	}
	s.MasterUpdate(j.link, &heddlev1.MasterUpdate{Demand: demand})
}
