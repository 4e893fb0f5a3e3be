package mapreduce

import (
	"context"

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
	request.Options.SkipSync = true
	job, err := request.InProcess(context.Background())
	if err != nil {
		return nil, nil, err
	}
	loaded, err := command.invoke(nil).load(job)
	return job, loaded, err
}
