package leader

import "github.com/heddle/heddle/api/heddlev1"

// Work is what the queues hold and want, and what the applications have left to do.
type Work struct {
	Queues                     []*heddlev1.Queue
	Reservations               int
	WaitingTasks, RunningTasks int64
}

// Work counts the work under way.
func (l *Leader) Work() Work {
	work := Work{Queues: l.Queues().GetQueues(), Reservations: l.scheduler.Reservations()}
	for _, app := range l.peers.applications {
		for _, stage := range app.summary.GetStages() {
			work.RunningTasks += int64(stage.GetRunning())
			work.WaitingTasks += max(int64(stage.GetTasks())-int64(stage.GetDone())-int64(stage.GetRunning()), 0)
		}
	}
	return work
}
