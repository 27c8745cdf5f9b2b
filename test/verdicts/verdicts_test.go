package verdicts

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runbook/runbook/test/drive"
	"github.com/runbook/runbook/test/lab"
)

const (
	// envSeeds holds the seeds to play, such as "1-300" or "7,12".
	envSeeds = "RUNBOOK_VERDICT_SEEDS"
	// envLabs holds how many seeds are played at a time, each on a lab of its own.
	envLabs = "RUNBOOK_VERDICT_LABS"
)

func TestMain(m *testing.M) { lab.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestVerdicts(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the lab")
	}
	seeds, err := parseSeeds(cmp.Or(os.Getenv(envSeeds), "1-36"))
	must(t, err)
	labs, err := strconv.Atoi(cmp.Or(os.Getenv(envLabs), "3"))
	if err != nil || labs < 1 {
		t.Fatalf("%s is %q; give a number of labs, such as 3", envLabs, os.Getenv(envLabs))
	}
	binary := drive.Binary(t)

	queue, played := make(chan int, len(seeds)), make(chan outcome, len(seeds))
	for _, seed := range seeds {
		queue <- seed
	}
	close(queue)
	var players sync.WaitGroup
	for range min(labs, len(seeds)) {
		players.Go(func() { playAll(t, queue, played) })
	}
	players.Wait()
	close(played)

	var all tally
	for o := range played {
		all = append(all, o)
	}
	slices.SortFunc(all, func(a, b outcome) int { return cmp.Compare(a.seed, b.seed) })
	fmt.Print("\n", all.report(func(seed int) string { return fmt.Sprintf("make verdicts SEEDS=%d RUNBOOK_BIN=%s", seed, binary) }), "\n")
	if all.missed() {
		t.Error("a target is missed")
	}
}

// playAll plays seeds on one lab until there are none left. The lab is its own,
// because seeds spend most of their time waiting and the shared pool is small.
func playAll(t *testing.T, seeds <-chan int, played chan<- outcome) {
	l, err := lab.Start(t.Context(), lab.Options{})
	if err != nil {
		t.Error(err)
		return
	}
	defer l.Stop()
	for seed := range seeds {
		var o outcome
		play := func(name string, forcedTimeout time.Duration) bool {
			return t.Run(name, func(t *testing.T) {
				o = drawScenario(seed).play(t, l, forcedTimeout)
				t.Log(o.class)
				if o.faults != nil || o.remark != "" || o.unverified || cap(seeds) == 1 {
					t.Log(o.story, slices.Collect(maps.Values(o.faults)))
				}
			})
		}
		judged := play(strconv.Itoa(seed), hasty)
		if judged && o.cutShort {
			judged = play(strconv.Itoa(seed)+"-patiently", patient)
		}
		if judged {
			played <- o
		}
	}
}

// parseSeeds reads numbers and ranges, such as "1-20,34".
func parseSeeds(text string) (seeds []int, err error) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if firstErr != nil || lastErr != nil || last < first {
			return nil, fmt.Errorf("%s has %q; give numbers and ranges, such as 1-20,34", envSeeds, part)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	return seeds, nil
}
