// Tpch3 is query 3 of TPC-H: the ten orders of one market segment with the most
// revenue still to ship. It shows three Parquet tables joined, and Parquet written.
//
//	tpch3 customer=IN... orders=IN... lineitem=IN... OUT
package main

import (
	"iter"
	"time"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/parquet"
)

const segment = "BUILDING"

var day = time.Date(1995, time.March, 15, 0, 0, 0, 0, time.UTC)

type customer struct {
	ID      int64  `parquet:"c_custkey"`
	Segment string `parquet:"c_mktsegment"`
}

type order struct {
	ID       int64     `parquet:"o_orderkey"`
	Customer int64     `parquet:"o_custkey"`
	Placed   time.Time `parquet:"o_orderdate"`
	Priority int32     `parquet:"o_shippriority"`
}

// An item's decimals are in hundredths.
type item struct {
	Order    int64     `parquet:"l_orderkey"`
	Price    int64     `parquet:"l_extendedprice,decimal(2:15)"`
	Discount int64     `parquet:"l_discount,decimal(2:15)"`
	Shipped  time.Time `parquet:"l_shipdate"`
}

// A result sorts field by field, with the most revenue first.
type result struct {
	Revenue  int64     `parquet:"revenue,decimal(4:18)" heddle:"desc"`
	Placed   time.Time `parquet:"o_orderdate,date"`
	Order    int64     `parquet:"l_orderkey"`
	Priority int32     `parquet:"o_shippriority"`
}

type (
	nothing         = struct{}
	customerOrOrder = mapreduce.Either[nothing, order]
	orderOrRevenue  = mapreduce.Either[order, int64]
)

func inSegment(_ *mapreduce.Task, customers iter.Seq[customer], emit func(int64, nothing)) error {
	for c := range customers {
		if c.Segment == segment {
			emit(c.ID, nothing{})
		}
	}
	return nil
}

func placedBefore(_ *mapreduce.Task, orders iter.Seq[order], emit func(int64, order)) error {
	for o := range orders {
		if o.Placed.Before(day) {
			emit(o.Customer, o)
		}
	}
	return nil
}

func shippedAfter(_ *mapreduce.Task, items iter.Seq[item], emit func(int64, int64)) error {
	for it := range items {
		if it.Shipped.After(day) {
			emit(it.Order, it.Price*(100-it.Discount))
		}
	}
	return nil
}

func ofCustomers(_ *mapreduce.Task, groups iter.Seq2[int64, iter.Seq[customerOrOrder]], emit func(int64, order)) error {
	for _, values := range groups {
		customers, orders := mapreduce.Sides(values)
		for o := range orders {
			if len(customers) > 0 {
				emit(o.ID, o)
			}
		}
	}
	return nil
}

func withRevenue(_ *mapreduce.Task, groups iter.Seq2[int64, iter.Seq[orderOrRevenue]], emit func(result, nothing)) error {
	for _, values := range groups {
		orders, amounts := mapreduce.Sides(values)
		var revenue, items int64
		for amount := range amounts {
			revenue, items = revenue+amount, items+1
		}
		if len(orders) > 0 && items > 0 {
			emit(result{revenue, orders[0].Placed, orders[0].ID, orders[0].Priority}, nothing{})
		}
	}
	return nil
}

func firstTen(_ *mapreduce.Task, results iter.Seq2[result, iter.Seq[nothing]], emit func(nothing, result)) error {
	listed := 0
	for r := range results {
		if listed == 10 {
			break
		}
		emit(nothing{}, r)
		listed++
	}
	return nil
}

func main() {
	orders := mapreduce.ReduceStage(mapreduce.Job[int64, customerOrOrder]{Name: "orders", Source: mapreduce.Join(
		mapreduce.MapFrom(parquet.Rows[customer](), inSegment).Named("customer"),
		mapreduce.MapFrom(parquet.Rows[order](), placedBefore).Named("orders"),
	)}, ofCustomers)
	results := mapreduce.ReduceStage(mapreduce.Job[int64, orderOrRevenue]{Name: "revenue", Source: mapreduce.Join(
		orders.Pairs(),
		mapreduce.MapFrom(parquet.Rows[item](), shippedAfter).Named("lineitem"),
	)}, withRevenue)
	mapreduce.Main(mapreduce.Job[result, nothing]{
		Name:     "tpch3",
		Source:   results.Pairs(),
		Reducers: 1,
		Sink:     mapreduce.ReduceTo(mapreduce.Output[nothing, result]{Format: parquet.Format[nothing, result]{}}, firstTen),
	})
}
