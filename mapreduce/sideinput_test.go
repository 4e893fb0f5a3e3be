package mapreduce_test

import (
	"errors"
	"iter"
	"slices"
	"testing"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

func TestSideInputIsLoadedOnceForMapsAndReduces(t *testing.T) {
	loads := 0
	prices := mapreduce.SideInput("prices", mapreduce.CSVRows[sale](), func(rows iter.Seq[sale]) (map[string]float64, error) {
		loads++
		byShop := map[string]float64{}
		for row := range rows {
			byShop[row.Shop] = row.UnitPrice
			if row.UnitPrice < 0 {
				return nil, errors.New("a price is negative")
			}
		}
		return byShop, nil
	})
	job := mapreduce.Job[string, float64]{
		Map: func(t *mapreduce.Task, line []byte, emit func(string, float64)) error {
			emit(string(line), prices(t)[string(line)])
			return nil
		},
		Reduce: func(t *mapreduce.Task, shop string, values iter.Seq[float64], emit func(string, float64)) error {
			emit(shop, slices.Max(slices.Collect(values))*prices(t)["tax"])
			return nil
		},
	}
	mapreduce.SideInput("other", mapreduce.Lines(), func(iter.Seq[[]byte]) (int, error) { return 0, errors.New("nothing asks for it") })
	const header = "shop,unit price,count\n"
	in := files{
		"in": "a\nb\nc\n", "other=x": "unread", "prices=1": header + "a,1,\nb,2,\n", "prices=2": header + "tax,10,\n", "prices=empty": "",
	}
	equal(t, mapreducetest.Run(t, job, in, "--split-size=2B").Lines(), []string{"a\t10", "b\t20", "c\t0"})
	equal(t, loads, 1)

	refused(t, job, files{"in": "a"}, nil, "add --side prices=PATH")
	refused(t, job, files{"in": "a", "price=p": header}, nil, "--side price: this program has no such side input", "prices")
	refused(t, job, files{"in": "a", "prices=p": header + "a,-1,\n"}, nil, "side input prices: a price is negative")
	refused(t, job, files{"in": "a", "prices=p": header + "a,x,\n"},
		[]string{"--max-bad-records=9"}, "a side input may have no bad record", "prices/p")
}
