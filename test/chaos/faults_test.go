//go:build integration

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/test/internal/testbed"
)

// A fault finds a victim, harms it, and returns its name and what mends it. It
// returns no name if there is no victim just now.
type fault func(in *injector, random *rand.Rand) (victim string, mend func())

var repertoire = []struct {
	name   string
	weight int
	inject fault
}{
	{"kill leader", 3, onHost(theLeader, crash)},
	{"freeze leader", 3, onHost(theLeader, freeze)},
	{"stop leader", 1, onHost(theLeader, stop(syscall.SIGTERM))},
	{"kill RM", 2, onHost(resourceManagers, crash)},
	{"freeze RM", 1, onHost(resourceManagers, freeze)},
	{"fill RM disk", 2, onHost(resourceManagers, fillDisk)},
	{"lose RM disk", 2, onData(func(dir string, _ *rand.Rand) error { return os.RemoveAll(dir) })},
	{"damage RM disk", 3, onData(damageData)},
	{"crash node", 4, onHost(nodes, crash)},
	{"freeze node", 3, onHost(nodes, freeze)},
	{"kill NM", 3, onHost(nodes, stop(syscall.SIGKILL))},
	{"stop NM", 1, onHost(nodes, stop(syscall.SIGTERM))},
	{"freeze NM", 2, onHost(nodes, freezeService)},
	{"fill disk", 3, onHost(nodes, fillDisk)},
	{"kill AM", 4, onProcess(mrpb.RoleMaster, syscall.SIGKILL)},
	{"freeze AM", 3, onProcess(mrpb.RoleMaster, syscall.SIGSTOP)},
	{"kill worker", 3, onProcess(mrpb.RoleWorker, syscall.SIGKILL)},
	{"freeze worker", 2, onProcess(mrpb.RoleWorker, syscall.SIGSTOP)},
	{"delete map output", 2, onMapOutput(func(path string, _ int64) error { return os.Remove(path) })},
	{"corrupt map output", 2, onMapOutput(testbed.FlipByte)},
	{"truncate map output", 1, onMapOutput(func(path string, offset int64) error { return os.Truncate(path, offset%1000) })},
	{"partition", 4, partition(testbed.Severed)},
	{"one-way partition", 3, partition(testbed.OneWay)},
	{"firewall", 2, partition(testbed.Firewalled)},
}

type injector struct {
	*testbed.Cluster
	schedule *rand.Rand
	counts   map[string]int

	next, nextTry time.Time
	deck          []int      // Positions in the repertoire. Dealing from it gives a short run every kind.
	due           []dueFault // They take turns to look for a victim.
	active        []activeFault
	// harmed hosts are spared further faults of their own until they are mended.
	harmed map[*testbed.Host]bool
	// recovering is the ResourceManager whose data was harmed last.
	recovering *testbed.Host
}

type dueFault struct {
	kind   int
	length time.Duration
	random *rand.Rand
}

type activeFault struct {
	what  string
	until time.Time
	mend  func()
}

func newInjector(c *testbed.Cluster, schedule *rand.Rand) *injector {
	return &injector{Cluster: c, schedule: schedule, counts: map[string]int{}, harmed: map[*testbed.Host]bool{}, next: time.Now().Add(meanGap)}
}

func (in *injector) total() (total int) {
	for _, count := range in.counts {
		total += count
	}
	return total
}

// missing names the kinds that have not been injected yet.
func (in *injector) missing() (names []string) {
	for _, kind := range repertoire {
		if in.counts[kind.name] == 0 {
			names = append(names, kind.name)
		}
	}
	return names
}

// step mends what is due, and injects a fault if it is time.
func (in *injector) step(more bool) {
	in.active = slices.DeleteFunc(in.active, func(f activeFault) bool {
		due := time.Now().After(f.until)
		if due {
			note(in.T, "mend:", f.what)
			f.mend()
		}
		return due
	})
	in.checkServices()
	if !more {
		return
	}
	if time.Now().After(in.next) {
		in.due = slices.Insert(in.due, 0, dueFault{in.deal(), in.drawLength(), rand.New(rand.NewPCG(in.schedule.Uint64(), 0))})
		in.next, in.nextTry = in.next.Add(time.Duration(in.schedule.Int64N(int64(2*meanGap)))), time.Now()
	}
	if len(in.due) > 0 && !time.Now().Before(in.nextTry) {
		f := in.due[0]
		in.due = in.due[1:]
		if !in.inject(f) {
			in.due = append(in.due, f)
		}
		in.nextTry = time.Now().Add(meanGap / 3)
	}
}

func (in *injector) inject(f dueFault) (found bool) {
	kind := repertoire[f.kind]
	victim, mend := kind.inject(in, f.random)
	if victim == "" {
		return false
	}
	in.counts[kind.name]++
	note(in.T, kind.name+":", victim)
	if mend != nil {
		in.active = append(in.active, activeFault{kind.name + ": " + victim, time.Now().Add(f.length), mend})
	}
	return true
}

func (in *injector) deal() int {
	if len(in.deck) == 0 {
		for i, kind := range repertoire {
			in.deck = append(in.deck, slices.Repeat([]int{i}, kind.weight)...)
		}
		in.schedule.Shuffle(len(in.deck), func(i, j int) { in.deck[i], in.deck[j] = in.deck[j], in.deck[i] })
	}
	top := in.deck[0]
	in.deck = in.deck[1:]
	return top
}

// drawLength makes most faults brief, some about as long as it takes to lose a
// node, and a few longer than a job bears with a silent worker.
func (in *injector) drawLength() time.Duration {
	const short, timeout = 100 * time.Millisecond, testbed.ShortTimeout
	span := [][2]time.Duration{
		{0, short}, {short, time.Second}, {short, time.Second}, {short, timeout}, {short, timeout}, {short, timeout},
		{timeout, 2 * timeout}, {timeout, 2 * timeout}, {timeout, 2 * timeout}, {9 * time.Second, 13 * time.Second},
	}[in.schedule.IntN(10)]
	return span[0] + time.Duration(in.schedule.Int64N(int64(span[1]-span[0])))
}

// checkServices fails the run if a service has ended by itself.
func (in *injector) checkServices() {
	for _, h := range in.Hosts() {
		if !in.harmed[h] && h.Service().Ended() {
			in.T.Fatalf("%s has ended: %v", h, h.Service().Wait())
		}
	}
}

func resourceManagers(in *injector) []*testbed.Host { return in.ResourceManagers }

func nodes(in *injector) []*testbed.Host { return in.NodeHosts }

func theLeader(in *injector) []*testbed.Host {
	ctx, cancel := context.WithTimeout(in.T.Context(), 500*time.Millisecond)
	defer cancel()
	cluster, err := in.Client.Cluster(ctx)
	if err != nil {
		return nil
	}
	return []*testbed.Host{in.Host(cluster.GetLeader())}
}

type harm func(*injector, *testbed.Host) (mend func())

func crash(_ *injector, h *testbed.Host) func() {
	h.Crash()
	return h.Start
}

func freeze(_ *injector, h *testbed.Host) func() {
	h.Freeze()
	return h.Thaw
}

func stop(signal syscall.Signal) harm {
	return func(_ *injector, h *testbed.Host) func() {
		h.Service().Signal(signal)
		return func() {
			h.Service().Wait()
			h.Start()
		}
	}
}

func freezeService(_ *injector, h *testbed.Host) func() {
	h.Service().Signal(syscall.SIGSTOP)
	return func() { h.Service().Signal(syscall.SIGCONT) }
}

func fillDisk(in *injector, h *testbed.Host) func() { return in.FillDisk(h.Disks[0], 0) }

func onHost(among func(*injector) []*testbed.Host, harm harm) fault {
	return func(in *injector, random *rand.Rand) (string, func()) {
		h, ok := pick(random, slices.DeleteFunc(slices.Clone(among(in)), func(h *testbed.Host) bool { return in.harmed[h] }))
		if !ok {
			return "", nil
		}
		in.harmed[h] = true
		mend := harm(in, h)
		return h.Name, func() {
			mend()
			in.harmed[h] = false
		}
	}
}

// onData harms the files of a ResourceManager, often the leader, while its host is
// down. The last one that was harmed must have its vote back first: no cluster of
// three survives two lost disks. All other faults may overlap with this one.
func onData(damage func(dir string, random *rand.Rand) error) fault {
	return func(in *injector, random *rand.Rand) (string, func()) {
		if h := in.recovering; h != nil && (in.harmed[h] || !h.Ready()) {
			return "", nil
		}
		among := resourceManagers
		if random.IntN(2) == 0 {
			among = theLeader
		}
		return onHost(among, func(in *injector, h *testbed.Host) func() {
			h.Crash()
			in.Must(damage(h.DataDir(), random))
			in.recovering = h
			return h.Start
		})(in, random)
	}
}

func damageData(dir string, random *rand.Rand) error {
	path := filepath.Join(dir, "raft.db")
	log, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	switch at := random.IntN(len(log)); random.IntN(5) {
	case 0:
		return os.Remove(path)
	case 1:
		return os.Truncate(path, int64(at/2))
	case 2:
		return os.RemoveAll(filepath.Join(dir, "snapshots"))
	case 3:
		clear(log[at/2:][:len(log)/4])
	default:
		// Much of the file is unused, so one flipped byte would seldom matter.
		for range 100 {
			log[random.IntN(len(log))] ^= 1 << random.IntN(8)
		}
	}
	return os.WriteFile(path, log, 0o600)
}

func onProcess(role string, signal syscall.Signal) fault {
	return func(in *injector, random *rand.Rand) (string, func()) {
		p, ok := pick(random, in.InRole(role))
		if !ok {
			return "", nil
		}
		// The handle stays with the process, even if its id passes to another.
		handle, err := os.FindProcess(p.Pid)
		if err != nil || handle.Signal(signal) != nil {
			return "", nil
		}
		return strings.TrimPrefix(p.Dir, in.DevDir), func() {
			_ = handle.Signal(syscall.SIGCONT) // It may have ended.
			in.Must(handle.Release())
		}
	}
}

func onMapOutput(damage func(path string, offset int64) error) fault {
	return func(in *injector, random *rand.Rand) (string, func()) {
		var files []string
		for _, h := range in.NodeHosts {
			files = append(files, h.ShuffleFiles("*")...)
		}
		// The file may go at any moment.
		if path, ok := pick(random, files); ok && damage(path, random.Int64()) == nil {
			return strings.TrimPrefix(path, in.DevDir), nil
		}
		return "", nil
	}
}

// partition breaks the links from some hosts to some or all of the others.
func partition(kind testbed.Blockage) fault {
	return func(in *injector, random *rand.Rand) (string, func()) {
		hosts := in.Hosts()
		random.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
		few := 1 + random.IntN(len(hosts)/2)
		from, to := hosts[:few], hosts[few:]
		if random.IntN(2) == 0 {
			to = to[:1+random.IntN(len(to))]
		}
		if random.IntN(2) == 0 {
			from, to = to, from
		}
		return fmt.Sprint(from, " to ", to), in.Block(kind, from, to)
	}
}
