package state

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// Format is the version of the commands and snapshots that this release
// brings. A cluster writes it only once an admin has upgraded it: see [State.Format].
const Format = 2

// ErrNewerFormat means that stored state needs a later release.
var ErrNewerFormat = errors.New("a newer release of Heddle wrote it; upgrade this ResourceManager")

// DecodeCommand reads a Raft entry.
func DecodeCommand(data []byte) (*statepb.Command, error) {
	command := new(statepb.Command)
	if err := decode(data, command); err != nil {
		return nil, fmt.Errorf("read a command: %w", err)
	}
	return command, nil
}

// decode looks at the format first, since a newer one need not parse as this one.
func decode(data []byte, into proto.Message) error {
	header := new(statepb.Header)
	switch err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, header); {
	case err != nil:
		return err
	case header.Format == 0:
		return errors.New("it states no format")
	case header.Format > Format:
		return fmt.Errorf("its format is %d, and this build reads up to %d: %w", header.Format, Format, ErrNewerFormat)
	default:
		return proto.Unmarshal(data, into)
	}
}

// Snapshot encodes the whole state.
func (s *State) Snapshot() ([]byte, error) {
	snapshot := &statepb.Snapshot{Format: max(s.format, 1), Cluster: s.cluster}
	defer s.listUsedNodes()()
	for node := range s.Nodes("") {
		snapshot.Nodes = append(snapshot.Nodes, node.Node)
		for _, c := range node.Containers {
			snapshot.Containers = append(snapshot.Containers, c.Container)
		}
	}
	slices.SortFunc(snapshot.Containers, func(a, b *statepb.Container) int { return cmp.Compare(a.Id, b.Id) })
	for app := range s.Applications(0) {
		snapshot.Applications = append(snapshot.Applications, app.Application)
	}
	for app := range ascending(s.keyHolders) {
		snapshot.KeyHolders = append(snapshot.KeyHolders, app.Application)
	}
	snapshot.Accounts = s.Accounts()
	snapshot.Requests = slices.Collect(ascending(s.requestsByExpiry))
	snapshot.Reservations = slices.Collect(ascending(s.reservations))
	return proto.MarshalOptions{Deterministic: true}.Marshal(snapshot)
}

// Restore undoes [State.Snapshot].
func Restore(data []byte) (*State, error) {
	snapshot := new(statepb.Snapshot)
	if err := decode(data, snapshot); err != nil {
		return nil, fmt.Errorf("read a snapshot: %w", err)
	}
	s := New()
	if err := s.load(snapshot); err != nil {
		return nil, fmt.Errorf("the snapshot is damaged: %w", err)
	}
	return s, nil
}

func (s *State) load(snapshot *statepb.Snapshot) error {
	s.format = snapshot.GetFormat()
	proto.Merge(s.cluster, snapshot.GetCluster())
	for _, node := range snapshot.GetNodes() {
		if node.GetRef() == nil {
			return errors.New("a node has no name")
		}
		s.addNode(node)
	}
	for _, app := range snapshot.GetApplications() {
		for _, name := range app.GetNodes() {
			if s.nodes[name] == nil {
				return fmt.Errorf("application %d ran on the unknown node %s", app.GetNumber(), name)
			}
		}
		s.addApplication(app)
	}
	var previous uint64
	for _, c := range snapshot.GetContainers() {
		if c.GetId() <= previous {
			return fmt.Errorf("container %d is out of order", c.GetId())
		}
		previous = c.GetId()
		if s.applications[c.GetApplication()] == nil || s.nodes[c.GetNode()] == nil {
			return fmt.Errorf("container %d has no application or no node", c.GetId())
		}
		s.addContainer(c)
	}
	for _, record := range snapshot.GetKeyHolders() {
		s.addKeyHolder(record)
	}
	for _, request := range snapshot.GetRequests() {
		s.addRequest(request)
	}
	for _, r := range snapshot.GetReservations() {
		s.addReservation(r)
	}
	for _, account := range snapshot.GetAccounts() {
		s.accounts[userKey{account.GetUser(), account.GetQueue()}] = account
	}
	return s.Audit()
}
