package yarn

import (
	"math"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

// The types of resource.
const (
	Memory = "memory-mb"
	Cores  = "vcores"
	GPUs   = "yarn.io/gpu"
)

const (
	mebibyte     = 1 << 20
	milliPerCore = 1000
)

// ResourceTypes lists them. Some programs replace the types that they know with this list.
func ResourceTypes() []*yarnpb.ResourceTypeInfo {
	countable := new(yarnpb.ResourceTypes_COUNTABLE)
	return []*yarnpb.ResourceTypeInfo{
		{Name: new(Memory), Units: new("Mi"), Type: countable},
		{Name: new(Cores), Units: new(""), Type: countable},
		{Name: new(GPUs), Units: new(""), Type: countable},
	}
}

// ResourceProto rounds down to whole mebibytes and cores, which Java often keeps in 32 bits.
func ResourceProto(r *heddlev1.Resources) *yarnpb.Resource {
	whole := func(amount, unit int64) int64 { return min(max(amount/unit, 0), math.MaxInt32) }
	resource := &yarnpb.Resource{
		Memory: new(whole(r.GetMemoryBytes(), mebibyte)), VirtualCores: new(int32(whole(r.GetMilliCpus(), milliPerCore))),
	}
	if r.GetGpus() > 0 { // Java warns of every mention of a type that its settings lack.
		resource.ResourceValueMap = []*yarnpb.ResourceInformation{{Key: new(GPUs), Value: new(r.GetGpus()), Units: new("")}}
	}
	return resource
}

// ResourcesOf converts what is asked for, and refuses the types of resource that Heddle does not have.
func ResourcesOf(r *yarnpb.Resource) (*heddlev1.Resources, error) {
	var gpus int64
	for _, entry := range r.GetResourceValueMap() {
		switch key := entry.GetKey(); {
		case key == Memory || key == Cores || entry.GetValue() == 0:
		case key == GPUs && entry.GetUnits() == "":
			gpus = entry.GetValue()
		default:
			return nil, ipc.Errorf(InvalidResourceRequest, "Heddle has %s, %s and whole %s, but not %d%.10s of %.80q",
				Memory, Cores, GPUs, entry.GetValue(), entry.GetUnits(), key)
		}
	}
	memory, cores := r.GetMemory(), int64(r.GetVirtualCores())
	if min(memory, cores, gpus) < 0 || max(memory, gpus) > math.MaxInt32 {
		return nil, ipc.Errorf(InvalidResourceRequest, "no container can have %d MiB, %d cores and %d GPUs", memory, cores, gpus)
	}
	return &heddlev1.Resources{MemoryBytes: memory * mebibyte, MilliCpus: cores * milliPerCore, Gpus: gpus}, nil
}

// Label returns the one node label in an expression, which may be empty.
func Label(expression string) (string, error) {
	label := strings.TrimSpace(expression)
	if strings.ContainsAny(label, "&|!(),* \t\n") {
		return "", ipc.Errorf(Unsupported, "Heddle does not support the node label expression %.80q: name one label", expression)
	}
	return label, nil
}
