package testbed

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/prometheus/procfs"

	"github.com/heddle/heddle/internal/base/units"
)

// networks numbers the clusters, which gives each its own addresses and filter.
var networks atomic.Int32

// A Blockage is a way in which a link fails. In none does the sender hear of it.
type Blockage int

const (
	// Severed drops everything, in both directions.
	Severed Blockage = iota
	// OneWay drops the packets from the first side to the second.
	OneWay
	// Firewalled drops the connections that the first side opens to the second.
	Firewalled
)

// plugIn makes a host's namespace, with a link to the test's own, which is the router.
func (c *Cluster) plugIn(h *Host, index int) {
	h.namespace = fmt.Sprintf("c%d-%s", c.network, h.Name)
	subnet := fmt.Sprintf("10.%d.%d.", c.network, index)
	h.ip = subnet + "2"
	c.Must(run(fmt.Sprintf(`netns add %[1]s
link add %[1]s up type veth peer name eth0 netns %[1]s
address add %[2]s1/24 dev %[1]s
`, h.namespace, subnet), "ip", "-batch", "-"))
	c.Must(run(fmt.Sprintf(`link set lo up
link set eth0 up
address add %[1]s2/24 dev eth0
route add default via %[1]s1
`, subnet), "ip", "-netns", h.namespace, "-batch", "-"))
}

// LimitSending shapes what the host sends, with a queue of 10 ms.
func (h *Host) LimitSending(bitsPerSecond int64) {
	h.cluster.T.Helper()
	h.cluster.Must(run("", "tc", "-netns", h.namespace, "qdisc", "replace", "dev", "eth0", "root",
		"tbf", "rate", fmt.Sprint(bitsPerSecond, "bit"), "burst", "256kb", "latency", "10ms"))
}

// Sent is how much has come from the host, by the counter of the router's end of its link.
func (h *Host) Sent() units.Bytes {
	h.cluster.T.Helper()
	proc, err := procfs.NewDefaultFS()
	h.cluster.Must(err)
	interfaces, err := proc.NetDev()
	h.cluster.Must(err)
	return units.Bytes(interfaces[h.namespace].RxBytes)
}

// Block breaks the links between two sets of hosts. The test itself reaches every
// host regardless. Blockages may overlap.
func (c *Cluster) Block(kind Blockage, from, to []*Host) (mend func()) {
	c.T.Helper()
	var rule string
	switch kind {
	case Severed:
		rule = fmt.Sprintf("ip saddr %[1]s ip daddr %[2]s drop; ip saddr %[2]s ip daddr %[1]s drop", addressSet(from), addressSet(to))
	case OneWay:
		rule = fmt.Sprintf("ip saddr %s ip daddr %s drop", addressSet(from), addressSet(to))
	case Firewalled:
		rule = fmt.Sprintf("ct original ip saddr %s ct original ip daddr %s drop", addressSet(from), addressSet(to))
	}
	c.rules = append(c.rules, rule)
	c.filter()
	return func() {
		at := slices.Index(c.rules, rule)
		c.rules = slices.Delete(c.rules, at, at+1)
		c.filter()
	}
}

// CutOff severs all of a host's links.
func (c *Cluster) CutOff(h *Host) (mend func()) {
	c.T.Helper()
	return c.Block(Severed, []*Host{h}, Without(c.Hosts(), h))
}

// filter replaces the cluster's rules in one step. The first has the kernel note
// who opened each connection, in time for a later rule to ask.
func (c *Cluster) filter() {
	c.T.Helper()
	c.Must(run(fmt.Sprintf(`table ip %[1]s
flush table ip %[1]s
table ip %[1]s {
	chain forward {
		type filter hook forward priority filter
		ct state new counter
		%[2]s
	}
}
`, fmt.Sprint("cluster", c.network), strings.Join(c.rules, "\n")), "nft", "--file", "-"))
}

func addressSet(hosts []*Host) string {
	addresses := make([]string, len(hosts))
	for i, h := range hosts {
		addresses[i] = h.ip
	}
	return "{" + strings.Join(addresses, ",") + "}"
}

// Without returns the hosts other than those left out.
func Without(hosts []*Host, leftOut ...*Host) []*Host {
	return slices.DeleteFunc(slices.Clone(hosts), func(h *Host) bool { return slices.Contains(leftOut, h) })
}
