package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/lazy"
)

const (
	maxQueues    = 1000
	maxQueueName = 200
	// roundingError forgives the rounding in fractions such as three thirds.
	roundingError = 1e-9
)

var queueName = lazy.Regexp(`^[\pL\pN_-]+(\.[\pL\pN_-]+)*$`)

// CheckQueues says what is wrong with a set of queues.
func CheckQueues(specs []*heddlev1.QueueSpec) error {
	if len(specs) == 0 || len(specs) > maxQueues {
		return fmt.Errorf("there must be from 1 to %d queues, not %d", maxQueues, len(specs))
	}
	byName := map[string]*heddlev1.QueueSpec{"": {Guarantee: 1}}
	promised := map[string]float64{}
	for _, spec := range specs {
		name := spec.GetName()
		switch {
		case len(name) > maxQueueName || !queueName().MatchString(name):
			return fmt.Errorf("%.80q cannot name a queue: use up to %d letters, digits, dashes and underscores, with dots between the levels",
				name, maxQueueName)
		case byName[name] != nil:
			return fmt.Errorf("queue %s is listed twice", name)
		case byName[parentOf(name)] == nil:
			return fmt.Errorf("queue %s must come after its parent, %s", name, parentOf(name))
		}
		byName[name] = spec
		promised[parentOf(name)] += spec.GetGuarantee()
	}
	for _, spec := range specs {
		below, isParent := promised[spec.GetName()]
		if err := checkQueue(spec, isParent); err != nil {
			return fmt.Errorf("queue %s: %w", spec.GetName(), err)
		}
		if below > spec.GetGuarantee()+roundingError {
			return fmt.Errorf("the queues below %s are guaranteed %s of the cluster, but it has only %s",
				spec.GetName(), percent(below), percent(spec.GetGuarantee()))
		}
	}
	if promised[""] > 1+roundingError {
		return fmt.Errorf("the guarantees add up to %s of the cluster", percent(promised[""]))
	}
	return nil
}

func checkQueue(spec *heddlev1.QueueSpec, isParent bool) error {
	const leastWeight, mostWeight = 1e-6, 1e6
	within := func(x, least, most float64) bool { return x >= least && x <= most } // Not so for NaN.
	switch grace := spec.GetGrace(); {
	case !within(spec.GetGuarantee(), 0, 1) || !within(spec.GetCeiling(), 0, 1) || !within(spec.GetUserCeiling(), 0, 1):
		return errors.New("a guarantee or ceiling must be from 0% to 100%")
	case spec.GetCeiling() > 0 && spec.GetCeiling()+roundingError < spec.GetGuarantee():
		return fmt.Errorf("its ceiling of %s is below its guarantee of %s", percent(spec.GetCeiling()), percent(spec.GetGuarantee()))
	case !within(cmp.Or(spec.GetWeight(), 1), leastWeight, mostWeight):
		return fmt.Errorf("its weight is %v, but must be from %f to %.0f", spec.GetWeight(), leastWeight, mostWeight)
	case orders[cmp.Or(spec.GetOrder(), defaultOrder)] == nil:
		return fmt.Errorf("there is no order %.80q; the orders are: %s", spec.GetOrder(), strings.Join(slices.Sorted(maps.Keys(orders)), ", "))
	case grace != nil && (!grace.IsValid() || grace.AsDuration() < 0):
		return fmt.Errorf("its grace is %v, but must not be negative", grace.AsDuration())
	case isParent && (spec.GetOrder() != "" || spec.GetUserCeiling() > 0 || spec.GetUserMaxRunning() > 0):
		return errors.New("it has queues below it, so an order or a limit on users belongs in those")
	default:
		return nil
	}
}

func percent(fraction float64) string { return fmt.Sprintf("%.6g%%", 100*fraction) }
