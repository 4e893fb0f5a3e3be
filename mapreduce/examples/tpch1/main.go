// Tpch1 is query 1 of TPC-H, the pricing summary. It shows Parquet's decimals read
// as whole numbers, whose sums are exact.
//
//	tpch1 LINEITEM... OUT
package main

import (
	"iter"
	"math/big"
	"math/bits"
	"time"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/parquet"
)

// An item has seven of the table's sixteen columns. Its decimals are in hundredths.
type item struct {
	Quantity   uint64    `parquet:"l_quantity,decimal(2:15)"`
	Price      uint64    `parquet:"l_extendedprice,decimal(2:15)"`
	Discount   uint64    `parquet:"l_discount,decimal(2:15)"`
	Tax        uint64    `parquet:"l_tax,decimal(2:15)"`
	ReturnFlag string    `parquet:"l_returnflag"`
	Status     string    `parquet:"l_linestatus"`
	Shipped    time.Time `parquet:"l_shipdate"`
}

type group struct{ ReturnFlag, Status string }

// A sum has 128 bits, since millionths would overflow 64 in a large table.
type sum struct{ High, Low uint64 }

func (a sum) plus(b sum) sum {
	low, carry := bits.Add64(a.Low, b.Low, 0)
	return sum{a.High + b.High + carry, low}
}

// over spells the sum divided by n, with so many digits after the point.
func (a sum) over(n int64, digits int) string {
	whole := new(big.Int).SetUint64(a.High)
	whole.Lsh(whole, 64).Add(whole, new(big.Int).SetUint64(a.Low))
	return new(big.Rat).SetFrac(whole, big.NewInt(n)).FloatString(digits)
}

type totals struct {
	Quantity, Price, Discount, Discounted, Charge sum
	Count                                         int64
}

func add(a, b totals) totals {
	return totals{
		a.Quantity.plus(b.Quantity), a.Price.plus(b.Price), a.Discount.plus(b.Discount),
		a.Discounted.plus(b.Discounted), a.Charge.plus(b.Charge), a.Count + b.Count,
	}
}

var lastDay = time.Date(1998, time.December, 1-90, 0, 0, 0, 0, time.UTC)

func price(_ *mapreduce.Task, items iter.Seq[item], emit func(group, totals)) error {
	for it := range items {
		if it.Shipped.After(lastDay) {
			continue
		}
		discounted := it.Price * (100 - it.Discount)
		emit(group{it.ReturnFlag, it.Status}, totals{
			Quantity: sum{Low: it.Quantity}, Price: sum{Low: it.Price}, Discount: sum{Low: it.Discount},
			Discounted: sum{Low: discounted}, Charge: sum{Low: discounted * (100 + it.Tax)}, Count: 1,
		})
	}
	return nil
}

type summary struct {
	ReturnFlag, Status                             string
	Quantity, Price, Discounted, Charge            string
	AverageQuantity, AveragePrice, AverageDiscount string
	Count                                          int64
}

func summarize(_ *mapreduce.Task, groups iter.Seq2[group, iter.Seq[totals]], emit func(group, summary)) error {
	for g, parts := range groups {
		var t totals
		for part := range parts {
			t = add(t, part)
		}
		emit(g, summary{
			g.ReturnFlag, g.Status,
			t.Quantity.over(1e2, 2), t.Price.over(1e2, 2), t.Discounted.over(1e4, 4), t.Charge.over(1e6, 6),
			t.Quantity.over(1e2*t.Count, 4), t.Price.over(1e2*t.Count, 4), t.Discount.over(1e2*t.Count, 4),
			t.Count,
		})
	}
	return nil
}

func main() {
	mapreduce.Main(mapreduce.Job[group, totals]{
		Name:     "tpch1",
		Source:   mapreduce.MapFrom(parquet.Rows[item](), price),
		Combine:  add,
		Reducers: 1,
		Sink:     mapreduce.ReduceTo(mapreduce.Output[group, summary]{Format: mapreduce.CSV[group, summary]{}}, summarize),
	})
}
