package consensus

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/heddle/heddle/internal/base/version"
)

// Build is what a ResourceManager tells the others of itself.
type Build struct {
	Release   string        `json:"release"`
	Protocols version.Range `json:"protocols"`
	// Format is the newest that its machine reads.
	Format  uint32 `json:"format"`
	HTTPURL string `json:"httpURL,omitempty"`
	// Fronts has the address of each that is on.
	Fronts map[string]string `json:"fronts,omitempty"`
}

// A history tells apart logs that must never meet, since Raft would overwrite
// one with the other. A ResourceManager that waits to be added has none yet.
type history struct {
	// Founders are the names of the first members.
	Founders string `json:"founders"`
	// Recovered is when the history was made from another, in Unix milliseconds.
	Recovered int64 `json:"recovered,omitempty"`
}

func (h history) String() string {
	if h.Recovered == 0 {
		return "founded by " + h.Founders
	}
	return fmt.Sprintf("recovered on %s at %s", h.Founders, time.UnixMilli(h.Recovered).UTC().Format(time.RFC3339))
}

// errSuperseded means that the cluster was recovered without this member.
var errSuperseded = errors.New("without this ResourceManager")

// A greeting goes each way on a connection before Raft has it, the dialler's first.
type greeting struct {
	Build
	History history `json:"history"`
	// Begun is set if its sender has taken part in an election, or has entries from a leader.
	Begun bool `json:"begun,omitempty"`
	// Ticket is set by a member that has no data.
	Ticket    string     `json:"ticket,omitempty"`
	Admission *admission `json:"admission,omitempty"`
	// Held is a committed entry that the receiver is known to have stored.
	Held uint64 `json:"held,omitempty"`
	// Committed is set by a leader.
	Committed   uint64 `json:"committed,omitempty"`
	DiskProblem string `json:"diskProblem,omitempty"`
}

func (g greeting) isWaiting() bool { return g.Ticket != "" }

// accepts says why this end cannot work with a peer, if it cannot.
func (g greeting) accepts(theirs greeting, peer string) error {
	switch {
	case theirs.History.Recovered > g.History.Recovered:
		return fmt.Errorf("%s belongs to a cluster that was %s %w", peer, theirs.History, errSuperseded)
	case theirs.History != g.History:
		return fmt.Errorf("%s belongs to a cluster %s, and this ResourceManager to one %s", peer, theirs.History, g.History)
	default:
		return g.Protocols.Meet("this ResourceManager", theirs.Protocols, peer)
	}
}

func (g greeting) write(w io.Writer) error {
	data, err := json.Marshal(g)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(data))), data...))
	}
	return err
}

func readGreeting(r io.Reader) (g greeting, _ error) {
	var size uint16
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return g, err
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return g, err
	}
	return g, json.Unmarshal(data, &g)
}
