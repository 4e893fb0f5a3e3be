package mapreduce

import (
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
)

// Ship takes a program through the client's side of Submit, and loads it as a
// worker would.
func Ship(program Program, options Options) (*mrpb.Job, task.Program, error) {
	command := program.command()
	request, err := (&Launcher{command: command}).request(options)
	if err != nil {
		return nil, nil, err
	}
	job, asked := request.Job, request.Options
	job.Reducers = asked.Reducers
	job.Tuning = &mrpb.Tuning{
		SplitBytes: int64(asked.SplitSize), SortBufferBytes: int64(asked.SortBuffer), MergeWidth: asked.MergeWidth,
		CompressShuffle: asked.CompressShuffle, SkipSync: true,
	}
	loaded, err := command.invoke(nil).load(job)
	return job, loaded, err
}
