package merge

import (
	"context"
	"os"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// readAhead is the most that a run's buffer gets beyond its need. More would
// save few system calls and push the other runs out of the cache.
const readAhead = 96 << 10

// A Pass reads a set of runs side by side.
type Pass struct {
	// OnBlock, if set, is told the stored size of every block that is read.
	OnBlock func(size int)

	ctx     context.Context
	compare runs.Compare
	inputs  []input
}

type input struct {
	run    Run
	file   *os.File
	buffer []byte
}

func openPass(ctx context.Context, list []Run, memory []byte, compare runs.Compare) (*Pass, error) {
	p := &Pass{ctx: ctx, compare: compare}
	extra := min(readAhead, (len(memory)-buffersOf(list))/max(1, len(list)))
	for _, run := range list {
		file, err := os.Open(run.path)
		if err != nil {
			p.Close()
			return nil, run.blame(err)
		}
		n := run.buffer + extra
		p.inputs = append(p.inputs, input{run: run, file: file, buffer: memory[:n:n]})
		memory = memory[n:]
	}
	return p, nil
}

// Partition merges one partition of the runs, followed by further sources. It
// takes the buffers away from the iterator that it returned before.
func (p *Pass) Partition(partition int, more ...runs.Iterator) (runs.Iterator, error) {
	sources := make([]runs.Iterator, 0, len(p.inputs)+len(more))
	for _, in := range p.inputs {
		segment, err := in.run.locate(in.file, partition)
		if err != nil {
			return nil, in.run.blame(err)
		}
		if segment.Records > 0 {
			r := runs.NewReader(p.ctx, in.file, segment, in.buffer)
			r.OnBlock, r.Blame = p.OnBlock, in.run.blame
			sources = append(sources, r)
		}
	}
	return New(append(sources, more...), p.compare), nil
}

// Close closes the files.
func (p *Pass) Close() {
	for _, in := range p.inputs {
		_ = in.file.Close() // only read
	}
	p.inputs = nil
}
