// Join tells what each customer has spent. It shows a job with two inputs, each
// with its own mapper. Their lines are "id TAB name" and "id TAB cents".
//
//	join customers=IN... orders=IN... OUT
package main

import (
	"fmt"
	"iter"
	"strconv"

	"github.com/heddle/heddle/mapreduce"
)

type (
	row = mapreduce.Pair[[]byte, []byte]
	// A nameOrCents is a value from either input.
	nameOrCents = mapreduce.Either[string, int64]
)

type spending struct{ Orders, Cents int64 }

func readCustomers(_ *mapreduce.Task, rows iter.Seq[row], emit func(id []byte, name string)) error {
	for customer := range rows {
		emit(customer.Key, string(customer.Value))
	}
	return nil
}

func readOrders(_ *mapreduce.Task, rows iter.Seq[row], emit func(id []byte, cents int64)) error {
	for order := range rows {
		cents, err := strconv.ParseInt(string(order.Value), 10, 64)
		if err != nil {
			return fmt.Errorf("the amount of an order: %w", err)
		}
		emit(order.Key, cents)
	}
	return nil
}

// total keeps the customers who have no orders, as a left outer join does.
func total(t *mapreduce.Task, customers iter.Seq2[[]byte, iter.Seq[nameOrCents]], emit func(string, spending)) error {
	strays := t.Counter("Join", "Orders of unknown customers")
	for _, values := range customers {
		names, orders := mapreduce.Sides(values)
		var spent spending
		for cents := range orders {
			spent.Orders++
			spent.Cents += cents
		}
		if len(names) == 0 {
			strays.Add(spent.Orders)
		}
		for _, name := range names {
			emit(name, spent)
		}
	}
	return nil
}

func main() {
	mapreduce.Main(mapreduce.Job[[]byte, nameOrCents]{
		Name: "join",
		Source: mapreduce.Join(
			mapreduce.MapFrom(mapreduce.KeyValues("\t"), readCustomers).Named("customers"),
			mapreduce.MapFrom(mapreduce.KeyValues("\t"), readOrders).Named("orders"),
		),
		Sink: mapreduce.ReduceTo(mapreduce.Output[string, spending]{}, total),
	})
}
