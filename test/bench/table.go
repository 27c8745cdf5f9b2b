package main

import (
	"fmt"
	"strings"
	"time"
)

const tableHead = "| Work | runbook | Peer | Peer's figure | Ratio | Target | Result |\n|---|---|---|---|---|---|---|\n"

// A row holds one figure of ours against one target. Its ratio is ours over the peer's.
type row struct {
	work, ours, peer, theirs, ratio, target string
	met                                     bool
}

func (r row) String() string {
	result := "**missed**"
	if r.met {
		result = "met"
	}
	if r.target == "" {
		result = ""
	}
	return "| " + strings.Join([]string{r.work, r.ours, r.peer, r.theirs, r.ratio, r.target, result}, " | ") + " |"
}

// timeRow demands at most limit times the peer's time.
func timeRow(work string, ours cost, peer string, theirs cost, limit float64) row {
	return ratioRow(row{work: work, ours: ours.String(), peer: peer, theirs: theirs.String()}, ours.time.Seconds()/theirs.time.Seconds(), limit)
}

func ratioRow(r row, ratio, limit float64) row {
	r.ratio, r.target, r.met = fmt.Sprintf("%.2f", ratio), fmt.Sprintf("ratio ≤ %.3g", limit), ratio <= limit
	return r
}

// memoryRow follows a timeRow, and demands a peak below limit bytes.
func memoryRow(ours cost, limit int64) row {
	return row{work: "The same, peak memory", ours: size(ours.peak), target: "< " + size(limit), met: ours.peak < limit}
}

const mebibyte = 1 << 20

func size(bytes int64) string { return number(int(bytes/mebibyte)) + " MiB" }

func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func number(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}
