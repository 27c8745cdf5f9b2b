package main

import (
	"strings"
	"testing"
	"time"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// The benchmarks check their own work, so an error here is work not done. No
// figure is judged.
func TestBenchmarksDoTheirWork(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the lab")
	}
	b := &bench{binary: drive.Binary(t), scale: 0.01, rounds: 1, progress: t.Output()}
	var out strings.Builder
	if err := b.run(t.Context(), "nodes-1000,offline", &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"| Label, then taint 30 nodes |", "| Its rollback |", "on 30 of 300 nodes, 9,000 pods |"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("want %q in:\n%s", want, &out)
		}
	}
}

func TestRoundTripsAreTheRequestsThatDoNotOverlap(t *testing.T) {
	at := func(from, till int64) span { return span{from: time.Unix(from, 0), till: time.Unix(till, 0)} }
	if chain := longestChain([]span{at(0, 9), at(1, 2), at(1, 3), at(2, 4), at(3, 5), at(6, 7)}); len(chain) != 3 {
		t.Errorf("the chain is %v", chain)
	}
}

func TestRowsAreJudgedByTheMedianAndTheHighestPeak(t *testing.T) {
	ours := costs{{9 * time.Second, 10 * mebibyte}, {time.Second, 2000 * mebibyte}, {2 * time.Second, 0}}.typical()
	for _, c := range []struct {
		got  row
		want string
	}{
		{timeRow("w", ours, "p", cost{time: 4 * time.Second}, 0.5), "| w | 2.0 s, 2,000 MiB | p | 4.0 s | 0.50 | ratio ≤ 0.5 | met |"},
		{timeRow("w", ours, "p", cost{time: 500 * time.Millisecond}, 1.3), "| w | 2.0 s, 2,000 MiB | p | 500 ms | 4.00 | ratio ≤ 1.3 | **missed** |"},
		{memoryRow(ours, 300*mebibyte), "| The same, peak memory | 2,000 MiB |  |  |  | < 300 MiB | **missed** |"},
	} {
		if c.got.String() != c.want {
			t.Errorf("got  %s\nwant %s", c.got, c.want)
		}
	}
}
