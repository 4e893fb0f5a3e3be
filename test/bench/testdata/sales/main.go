// Sales has the jobs of the races on tables, written as the manual shows them.
//
//	sales JOB [FLAG...] IN... OUT
package main

import (
	"context"
	"iter"
	"log"
	"os"
	"time"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/parquet"
)

// A sale has all the columns of its table, and the next two types only some.
type sale struct {
	ID       int64
	Shop     string
	Customer int64
	Cents    int64
	Sold     time.Time
	Note     string
}

type shopSale struct {
	Shop  string
	Cents int64
}

type purchase struct{ Customer, Cents int64 }

type customer struct {
	ID           int64
	Name, Region string
}

func byShop(_ *mapreduce.Task, sales iter.Seq[shopSale], emit func(string, int64)) error {
	for s := range sales {
		emit(s.Shop, s.Cents)
	}
	return nil
}

func wholeByShop(_ *mapreduce.Task, sales iter.Seq[sale], emit func(string, int64)) error {
	for s := range sales {
		emit(s.Shop, s.Cents)
	}
	return nil
}

func sum(name string, source mapreduce.Source[string, int64]) mapreduce.Job[string, int64] {
	return mapreduce.Job[string, int64]{Name: name, Source: source, Combine: mapreduce.Sum[int64]}
}

func customersByID(_ *mapreduce.Task, customers iter.Seq[customer], emit func(int64, customer)) error {
	for c := range customers {
		emit(c.ID, c)
	}
	return nil
}

func centsByCustomer(_ *mapreduce.Task, purchases iter.Seq[purchase], emit func(int64, int64)) error {
	for p := range purchases {
		emit(p.Customer, p.Cents)
	}
	return nil
}

type customerOrCents = mapreduce.Either[customer, int64]

func byRegion(_ *mapreduce.Task, groups iter.Seq2[int64, iter.Seq[customerOrCents]], emit func(string, int64)) error {
	for _, values := range groups {
		buyers, amounts := mapreduce.Sides(values)
		for cents := range amounts {
			for _, buyer := range buyers {
				emit(buyer.Region, cents)
			}
		}
	}
	return nil
}

func joinAndSum() mapreduce.Job[string, int64] {
	joined := mapreduce.ReduceStage(mapreduce.Job[int64, customerOrCents]{Name: "joined", Source: mapreduce.Join(
		mapreduce.MapFrom(mapreduce.CSVRows[customer](), customersByID).Named("customers"),
		mapreduce.MapFrom(mapreduce.CSVRows[purchase](), centsByCustomer).Named("sales"),
	)}, byRegion)
	return sum("join", joined.Pairs())
}

func salesByCustomer(_ *mapreduce.Task, sales iter.Seq[sale], emit func(int64, sale)) error {
	for s := range sales {
		emit(s.Customer, s)
	}
	return nil
}

type customerOrSale = mapreduce.Either[customer, sale]

type namedSale struct {
	ID                       int64
	Shop, Name, Region, Note string
	Cents                    int64
	Sold                     time.Time `parquet:"Sold,timestamp(microsecond:local)"`
}

func withNames(_ *mapreduce.Task, groups iter.Seq2[int64, iter.Seq[customerOrSale]], emit func(int64, namedSale)) error {
	for id, values := range groups {
		buyers, sales := mapreduce.Sides(values)
		for s := range sales {
			for _, buyer := range buyers {
				emit(id, namedSale{s.ID, s.Shop, buyer.Name, buyer.Region, s.Note, s.Cents, s.Sold})
			}
		}
	}
	return nil
}

var byDate = mapreduce.Job[int64, customerOrSale]{
	Name: "by-date",
	Source: mapreduce.Join(
		mapreduce.MapFrom(parquet.Rows[customer](), customersByID).Named("customers"),
		mapreduce.MapFrom(parquet.Rows[sale](), salesByCustomer).Named("sales"),
	),
	Sink: mapreduce.ReduceTo(mapreduce.Output[int64, namedSale]{
		Format: parquet.Format[int64, namedSale]{},
		Folder: func(_ int64, s namedSale) string { return mapreduce.HiveFolder("day", s.Sold.Format(time.DateOnly)) },
	}, withNames),
}

func main() {
	launchers := map[string]*mapreduce.Launcher{"join": mapreduce.Register(joinAndSum()), "by-date": mapreduce.Register(byDate)}
	for name, source := range map[string]mapreduce.Source[string, int64]{
		"sum-csv":       mapreduce.MapFrom(mapreduce.CSVRows[shopSale](), byShop),
		"sum-jsonl":     mapreduce.MapFrom(mapreduce.JSONLines[shopSale](), byShop),
		"sum-parquet":   mapreduce.MapFrom(parquet.Rows[shopSale](), byShop),
		"whole-csv":     mapreduce.MapFrom(mapreduce.CSVRows[sale](), wholeByShop),
		"whole-jsonl":   mapreduce.MapFrom(mapreduce.JSONLines[sale](), wholeByShop),
		"whole-parquet": mapreduce.MapFrom(parquet.Rows[sale](), wholeByShop),
	} {
		launchers[name] = mapreduce.Register(sum(name, source))
	}
	if len(os.Args) < 2 || launchers[os.Args[1]] == nil {
		log.Fatal("the first argument must name a job")
	}
	os.Exit(launchers[os.Args[1]].Run(context.Background(), os.Args[1], os.Args[2:]))
}
