package mapreduce

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/units"
)

// A sample is the first records of chunks that are spread over the input.
const (
	minSampledChunks, maxSampledChunks = 64, 1024
	sampledChunksPerReducer            = 4
	minSampledChunkBytes               = 4 << 10
	recordsPerSampledChunk             = 256
	maxSampledKeys                     = 32 << 10
	maxSampledKeyBytes                 = 256
	// samplingMemory sets the length of the lines that the ApplicationMaster passes over.
	samplingMemory = 64 * units.MiB
	// samplingTime keeps a slow mapper from holding up the job.
	samplingTime = 10 * time.Second
)

// boundaries chooses the first key of each reducer but the first. They decide
// only how even the parts are, so a mapper that fails here is not reported: it
// will fail again in a task, which has a node, a position and a log.
func (j *typedJob[K, V]) boundaries(ctx context.Context, p *task.Planning, inputs []survey, reducers int) ([][]byte, error) {
	if !j.TotalOrder || reducers == 1 {
		return nil, nil
	}
	job := proto.CloneOf(p.Job)
	job.Container, job.Tuning = units.Resources(samplingMemory, 0), nil
	host := &task.Host{Job: job, Stores: p.Stores, Plan: &mrpb.Plan{Stages: []*mrpb.Stage{{}}}}
	s := &sample{random: rand.New(rand.NewPCG(0, 0))}
	chunks := min(max(sampledChunksPerReducer*reducers, minSampledChunks), maxSampledChunks)
	var total int64
	for _, whole := range inputs {
		total += whole.bytes
	}
	// Chunks of one size give each input its due share of the sample.
	runs := make([]*mrpb.Run, len(inputs))
	for i, whole := range inputs {
		splits, err := whole.cut(max(minSampledChunkBytes, total/int64(chunks)))
		if err != nil {
			return nil, err
		}
		runs[i] = &mrpb.Run{Attempt: new(mrpb.AttemptID), Split: spread(splits, chunks, s.random)}
	}
	for i, run := range runs {
		limited, cancel := context.WithTimeout(ctx, samplingTime/time.Duration(len(runs)))
		go func() {
			defer cancel()
			host.NewAttempt(limited, run).Execute(sampler[K, V]{j, j.Source.inlets[i], s})
		}()
		<-limited.Done()
	}

	keys := s.take()
	if len(keys) == 0 {
		return nil, ctx.Err()
	}
	sorting := host.NewAttempt(ctx, runs[0])
	slices.SortFunc(keys, orBytewise(j.order(sorting)))
	boundaries := make([][]byte, reducers-1)
	for i := range boundaries {
		boundaries[i] = keys[(i+1)*len(keys)/reducers]
	}
	return boundaries, sorting.Err()
}

// spread takes about n chunks from across the splits, the first few of each.
// They come in random order, so that a sample that is cut short is still fair.
func spread(splits []*mrpb.Split, n int, random *rand.Rand) *mrpb.Split {
	const chunksPerSplit = 4
	sample := new(mrpb.Split)
	for i := 0; i < len(splits); i += max(1, len(splits)/n) {
		chunks := splits[i].GetChunks()
		sample.Chunks = append(sample.Chunks, chunks[:min(len(chunks), chunksPerSplit)]...)
	}
	random.Shuffle(len(sample.Chunks), reflect.Swapper(sample.Chunks))
	return sample
}

func firstFew[R any](visit func(R, int64) bool) func(R, int64) bool {
	left := recordsPerSampledChunk
	return func(record R, offset int64) bool {
		left--
		return left >= 0 && visit(record, offset)
	}
}

// A sample is a reservoir of keys.
type sample struct {
	// mu lets the sample be taken from a mapper that has run out of time.
	mu     sync.Mutex
	random *rand.Rand
	seen   int
	kept   [][]byte
}

// A sampler maps one of a job's inputs into a sample.
type sampler[K, V any] struct {
	*typedJob[K, V]
	inlet inlet[K, V]
	*sample
}

// Run implements [task.Runner].
func (s sampler[K, V]) Run(ctx context.Context, attempt *task.Attempt) error {
	t := &Task{ctx: ctx, attempt: attempt, sampling: true}
	var scratch []byte
	return s.inlet.run(t, func(k K, _ V) {
		key := s.keys.view(&scratch, k)
		// The start of a key is as good a boundary, unless it has to be decoded.
		if s.Order == nil && s.Group == nil {
			key = key[:min(len(key), maxSampledKeyBytes)]
		}
		s.offer(key)
	})
}

func (s *sample) offer(key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(key) > 2*maxSampledKeyBytes {
		return
	}
	if s.seen++; len(s.kept) < maxSampledKeys {
		s.kept = append(s.kept, slices.Clone(key))
	} else if i := s.random.IntN(s.seen); i < len(s.kept) {
		s.kept[i] = slices.Clone(key)
	}
}

func (s *sample) take() [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.kept)
}
