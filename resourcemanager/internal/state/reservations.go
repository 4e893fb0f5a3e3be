package state

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const (
	reservationLifetime    = 24 * time.Hour
	maxReservationsPerUser = 1000
	maxReservations        = 100_000
)

// reserve drops the oldest of a user who has too many, since ids that were never used must not lock anyone out.
func (s *State) reserve(op *statepb.Reserve) Outcome {
	switch own := s.reservedBy[op.GetUser()]; {
	case len(own) >= maxReservationsPerUser:
		s.dropReservation(own[0])
	case s.reservations.Len() >= maxReservations:
		return Outcome{Err: status.Errorf(codes.ResourceExhausted,
			"%d application ids are reserved and unused, which is the cluster's limit; try again later", s.reservations.Len())}
	}
	s.cluster.LastApplication++
	number := s.cluster.LastApplication
	s.addReservation(&statepb.Reservation{Application: number, User: op.GetUser(), Expires: s.now + int64(reservationLifetime)})
	return Outcome{Reserved: number}
}

// submitReserved cannot run an application twice, because the first submission uses the reservation up.
func (s *State) submitReserved(op *statepb.Submit) Outcome {
	number := op.GetApplication()
	if app := s.applications[number]; app != nil && app.User == op.GetUser() {
		return Outcome{App: app}
	}
	at, reserved := slices.BinarySearchFunc(s.reservedBy[op.GetUser()], &statepb.Reservation{Application: number}, compareReservations)
	if !reserved {
		return Outcome{Err: NotReserved(op.GetUser(), s.ApplicationID(number))}
	}
	if err := s.checkAdmission(op); err != nil {
		return Outcome{Err: err}
	}
	s.dropReservation(s.reservedBy[op.GetUser()][at])
	return Outcome{App: s.create(number, op)}
}

// NotReserved is the refusal of a submission under an id that the user does not hold.
func NotReserved(user, id string) error {
	return status.Errorf(codes.NotFound, "%s has no reservation of %.80q: it was never made, has expired or has been used", user, id)
}

// FirstReserved is the least number that may yet be submitted with.
func (s *State) FirstReserved() uint64 {
	if first, ok := s.reservations.Min(); ok {
		return first.Application
	}
	return s.cluster.LastApplication + 1
}

func compareReservations(a, b *statepb.Reservation) int {
	return cmp.Compare(a.Application, b.Application)
}

// addReservation must be called in order of number.
func (s *State) addReservation(r *statepb.Reservation) {
	s.reservations.ReplaceOrInsert(r)
	s.reservedBy[r.User] = append(s.reservedBy[r.User], r)
}

func (s *State) dropReservation(r *statepb.Reservation) {
	s.reservations.Delete(r)
	s.reservedBy[r.User] = slices.DeleteFunc(s.reservedBy[r.User], func(other *statepb.Reservation) bool { return other == r })
	if len(s.reservedBy[r.User]) == 0 {
		delete(s.reservedBy, r.User)
	}
}

// expiredReservation returns the oldest if it has expired, or else nil.
func (s *State) expiredReservation(now int64) *statepb.Reservation {
	if r, ok := s.reservations.Min(); ok && r.Expires <= now {
		return r
	}
	return nil
}
