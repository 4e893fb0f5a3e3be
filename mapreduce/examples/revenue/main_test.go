package main

import (
	"slices"
	"testing"

	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

func TestRefundsCount(t *testing.T) {
	result := mapreducetest.Run(t, job, mapreducetest.Files{
		"sales.csv":       "shop,cents\nQuay,500\nQuay,-200\nMill,40\n",
		"shops=shops.csv": "shop,region\nQuay,North\nMill,South\n",
	})
	if got := result.Lines(); !slices.Equal(got, []string{"North\t300", "South\t40"}) {
		t.Errorf("got %q", got)
	}
}
