// Bench measures the built program on the lab, beside a peer that does the same
// work, and prints the figures as Markdown. A missed target is a figure like any
// other; work that was not done is an error. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A benchmark sets up its own cluster, and gives some rows of the table.
type benchmark struct {
	name string
	run  func(*bench, context.Context) ([]row, error)
}

var benchmarks = []benchmark{
	{"nodes-1000", func(b *bench, ctx context.Context) ([]row, error) { return b.editNodes(ctx, b.nodes(1000)) }},
	{"nodes-5000", func(b *bench, ctx context.Context) ([]row, error) { return b.editNodes(ctx, b.nodes(5000)) }},
	{"requests", (*bench).countRequests},
	{"plan", (*bench).planLive},
	{"offline", (*bench).planOffline},
	{"drain-20", func(b *bench, ctx context.Context) ([]row, error) { return b.drainDistantly(ctx, 20, 40) }},
	{"drain-100", func(b *bench, ctx context.Context) ([]row, error) { return b.drainDistantly(ctx, 100, 80) }},
	{"label", (*bench).labelDistantly},
	{"history", (*bench).withHistory},
	{"rolling", (*bench).drainInTurn},
	{"rehearsal", (*bench).rehearseRollingDrain},
	{"wait", (*bench).noticeRollout},
	{"validate", (*bench).validate},
}

// A bench holds what all benchmarks share.
type bench struct {
	binary string
	scale  float64
	rounds int
	trace  bool
	// dir holds runbooks, snapshots and the programs' output.
	dir      string
	progress io.Writer
}

func main() {
	b := &bench{progress: os.Stderr}
	flag.StringVar(&b.binary, "binary", "bin/runbook", "the `program` to measure")
	flag.Float64Var(&b.scale, "scale", 1, "multiply the size of every cluster by this")
	flag.IntVar(&b.rounds, "rounds", 1, "repeat each measurement this often, and report the median")
	flag.BoolVar(&b.trace, "trace", false, "print each round trip, with how many requests went beside it")
	only := flag.String("only", "", "run only these of "+strings.Join(names(), ","))
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, *only, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func names() (all []string) {
	for _, benchmark := range benchmarks {
		all = append(all, benchmark.name)
	}
	return all
}

// run prints the rows of the benchmarks that worked, and returns the others' errors.
func (b *bench) run(ctx context.Context, only string, out io.Writer) (err error) {
	chosen := names()
	if only != "" {
		chosen = strings.Split(only, ",")
	}
	for _, name := range chosen {
		if !slices.Contains(names(), name) {
			return fmt.Errorf("there is no benchmark %q; choose from %s", name, strings.Join(names(), ", "))
		}
	}
	if b.scale <= 0 || b.rounds < 1 {
		return errors.New("-scale and -rounds must be above 0")
	}
	if b.dir, err = os.MkdirTemp("", "runbook-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)

	var table []row
	for _, benchmark := range benchmarks {
		if !slices.Contains(chosen, benchmark.name) || ctx.Err() != nil {
			continue
		}
		started := time.Now()
		rows, failure := benchmark.run(b, ctx)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", benchmark.name, failure))
		}
		table = append(table, rows...)
		b.logf("%s took %s with its set-up", benchmark.name, duration(time.Since(started)))
	}
	fmt.Fprintf(out, "%s/%s, %d cores, %s, scale %g, rounds %d\n\n%s",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), b.scale, b.rounds, tableHead)
	for _, row := range table {
		fmt.Fprintln(out, row)
	}
	return errors.Join(err, ctx.Err())
}

func (b *bench) logf(format string, args ...any) { fmt.Fprintf(b.progress, format+"\n", args...) }

// nodes scales a number of nodes, to whole tens and no fewer than a fleet needs.
func (b *bench) nodes(full int) int { return max(int(float64(full)*b.scale)/10*10, fewestNodes) }
