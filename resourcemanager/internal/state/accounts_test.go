package state

import (
	"testing"
	"time"

	"github.com/heddle/heddle/resourcemanager/internal/metering"
)

// byteSeconds is the memory that a queue has been granted so far.
func (s *script) byteSeconds(queue string) float64 {
	return metering.TotalAt(metering.Latest(s.accounts[userKey{"ada", queue}].GetReadings()), s.now).GetMemoryByteMillis() / 1000
}

func TestUsageIsChargedToTheQueueOfTheTime(t *testing.T) {
	s := newScript(t)
	s.do(`set_queues {queues {name: "default"} queues {name: "night"}}`)
	app := s.start("")
	s.now += int64(3 * time.Second)
	s.do(`update_application {application: %d queue: "night"}`, app.Number)
	s.now += int64(4 * time.Second)
	s.do(`exit {node: "a" exit {container_id: %d cpu_millis: 7 memory_mebibyte_millis: 2}}`, app.Master)
	s.now += int64(time.Hour)
	s.require(s.byteSeconds("default") == 30 && s.byteSeconds("night") == 40, "the queues' accounts are wrong")
	total := app.Meter.GetTotal()
	s.require(total.GetMemoryByteMillis() == 70_000 && total.GetUsedCpuMicros() == 7000 && total.GetUsedMemoryByteMillis() == 2<<20,
		"the application has "+total.String())
}

func TestAClockThatGoesBackChargesNothingTwice(t *testing.T) {
	s := newScript(t)
	app := s.start("")
	s.now += int64(5 * time.Second)
	s.do(`grants {%s %s}`, live(app), onB(20, 0))
	s.now -= int64(2 * time.Second)
	s.end(app.Master+1, "EXITED")
	s.now += int64(3 * time.Second)
	s.require(s.byteSeconds("default") == 60, "the account is wrong")
}

func TestAccountsAndHistoryBeginWithTheUpgrade(t *testing.T) {
	s := newScriptIn(t, 1)
	running, ended := s.start(""), s.start("")
	s.do(`finish {%s succeeded: true}`, live(ended))
	s.endAll(ended)
	s.now += int64(time.Minute)
	s.do(`expire {only_archived: true}`)
	s.require(len(s.accounts) == 0 && running.Meter == nil && s.Application(ended.Number) == nil, "it differs from release 0.1.0")

	s.writes = 2
	s.do(`expire {}`)
	s.now += int64(2 * time.Second)
	s.do(`finish {%s succeeded: true}`, live(running))
	s.endAll(running)
	s.require(s.byteSeconds("default") == 20, "a container from before the upgrade is not charged from it on")
	s.do(`expire {only_archived: true}`)
	s.require(s.Application(running.Number) != nil, "it was forgotten before it was in the history")
	s.do(`archive {applications: %d}`, running.Number)
	s.do(`expire {only_archived: true}`)
	s.require(s.Application(running.Number) == nil, "it is in the history, and still in memory")
}

func TestARestoreChargesOnlyUpToItsSnapshot(t *testing.T) {
	s := newScript(t)
	s.start("")
	taken := time.Unix(0, s.now).Add(time.Second)
	s.now += int64(time.Hour)
	s.Rewind(taken, time.Unix(0, s.now))
	s.require(s.byteSeconds("default") == 10, "the account is wrong")
}

func TestAccountsLevelOff(t *testing.T) {
	s := newScript(t)
	var readings []int
	for range 200 {
		app := s.start("")
		s.do(`finish {%s succeeded: true}`, live(app))
		s.endAll(app)
		s.now += int64(50 * metering.Day)
		s.do(`expire {}`)
		readings = append(readings, len(s.Accounts()[0].GetReadings()))
	}
	if early, late := readings[100], readings[199]; late > early+1 {
		t.Errorf("the account grew from %d to %d readings", early, late)
	}
}
