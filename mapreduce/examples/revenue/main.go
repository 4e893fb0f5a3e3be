// Revenue adds up sales by region.
package main

import (
	"fmt"
	"iter"

	"github.com/heddle/heddle/mapreduce"
)

type sale struct {
	Shop  string
	Cents int64
}

type shop struct{ Shop, Region string }

var regions = mapreduce.SideInput("shops", mapreduce.CSVRows[shop](), func(shops iter.Seq[shop]) (map[string]string, error) {
	byShop := map[string]string{}
	for s := range shops {
		byShop[s.Shop] = s.Region
	}
	return byShop, nil
})

func byRegion(t *mapreduce.Task, sales iter.Seq[sale], emit func(string, int64)) error {
	for s := range sales {
		if region, known := regions(t)[s.Shop]; known {
			emit(region, s.Cents)
		} else {
			t.Reject(nil, fmt.Errorf("there is no shop %q", s.Shop))
		}
	}
	return nil
}

var job = mapreduce.Job[string, int64]{
	Name:    "revenue",
	Source:  mapreduce.MapFrom(mapreduce.CSVRows[sale](), byRegion),
	Combine: mapreduce.Sum[int64],
}

func main() { mapreduce.Main(job) }
