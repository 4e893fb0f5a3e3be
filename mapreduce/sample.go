package mapreduce

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
)

// A sample is the first records of chunks that are spread over the input.
const (
	minSampledChunks, maxSampledChunks = 64, 1024
	sampledChunksPerReducer            = 4
	minSampledChunkBytes               = 4 << 10
	recordsPerSampledChunk             = 256
	maxSampledKeys, maxSampledBytes    = 32 << 10, 8 << 20
	// Long keys are cut to a prefix that leaves the sample room for so many a reducer.
	sampledKeysPerReducer = 256
	minSampledPrefixBytes = 256
	// maxBoundariesBytes is the share of the plan for keys that cannot be cut.
	maxBoundariesBytes = 8 << 20
	// samplingMemory sets the length of the lines that the ApplicationMaster passes over.
	samplingMemory = 64 * units.MiB
	// samplingTime keeps a slow mapper from holding up the job.
	samplingTime = 10 * time.Second
)

// boundaries chooses the first key of each reducer but the first. They decide
// only how even the parts are, so a mapper that fails here is not reported: it
// will fail again in a task, which has a node, a position and a log.
func (j *typedJob[K, V]) boundaries(ctx context.Context, p *task.Planning, inputs []wholeInput, reducers int) ([][]byte, error) {
	if !j.TotalOrder || reducers == 1 {
		return nil, nil
	}
	job := proto.CloneOf(p.Job)
	job.Container, job.Tuning = units.Resources(samplingMemory, 0), nil
	host := &task.Host{Job: job, Stores: p.Stores, Plan: &mrpb.Plan{Stages: []*mrpb.Stage{{}}}}
	s := &sample{random: rand.New(rand.NewPCG(0, 0)), room: maxSampledKeys}
	// The start of a key is as good a boundary, unless it has to be decoded.
	s.cuts = j.Order == nil && j.Group == nil
	if s.cuts {
		s.longest = max(minSampledPrefixBytes, maxSampledBytes/sampledKeysPerReducer/reducers)
	} else {
		s.longest = max(2*minSampledPrefixBytes, maxBoundariesBytes/max(reducers, 16))
	}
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
			host.NewAttempt(limited, run).Execute(sampler[K, V]{j, j.Source.mappedInputs[i], s})
		}()
		<-limited.Done()
	}

	keys, tooLong := s.take()
	if tooLong > 0 {
		p.Warn(fmt.Sprintf("%d sampled keys have more than %d bytes, too many to divide %d reducers under an "+
			"Order or Group, so the parts may be uneven", tooLong, s.longest, reducers))
	}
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

// A sampler maps one of a job's inputs into a sample.
type sampler[K, V any] struct {
	*typedJob[K, V]
	mappedInput mappedInput[K, V]
	*sample
}

// Run implements [task.Runner].
func (s sampler[K, V]) Run(ctx context.Context, attempt *task.Attempt) error {
	t := &Task{ctx: ctx, attempt: attempt, sampling: true}
	var scratch []byte
	return s.mappedInput.run(t, func(k K, _ V) { s.offer(s.keys.view(&scratch, &k)) })
}

// A sample is a reservoir of keys, which holds fewer the longer they are.
type sample struct {
	// A key of more than longest bytes is cut if cuts is set, and else left out.
	longest int
	cuts    bool

	// mu lets the sample be taken from a mapper that has run out of time.
	mu            sync.Mutex
	random        *rand.Rand
	seen, tooLong int
	kept          [][]byte
	room, bytes   int
}

func (s *sample) offer(key []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(key) > s.longest && !s.cuts {
		s.tooLong++
		return
	}
	s.seen++
	if len(s.kept) == s.room {
		if s.random.IntN(s.seen) >= s.room {
			return
		}
		s.evict()
	}
	key = slices.Clone(key[:min(len(key), s.longest)])
	s.kept, s.bytes = append(s.kept, key), s.bytes+len(key)
	for s.bytes > maxSampledBytes {
		s.evict()
		s.room = len(s.kept)
	}
}

// evict drops any one key, so that length plays no part in which are kept.
func (s *sample) evict() {
	i, last := s.random.IntN(len(s.kept)), len(s.kept)-1
	s.bytes -= len(s.kept[i])
	s.kept[i], s.kept[last] = s.kept[last], nil
	s.kept = s.kept[:last]
}

func (s *sample) take() (keys [][]byte, tooLong int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.kept), s.tooLong
}
