package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/retry/retry/bench/internal/report"
)

const (
	timeUnit   = "sec/op"
	allocsUnit = "allocs/op"
)

// A caption says in words what a benchmark of package bench does.
type caption struct{ name, text string }

// find returns the index of the caption's benchmark.
func (c caption) find(works []*work) (int, error) {
	i := slices.IndexFunc(works, func(w *work) bool { return w.pkg == "bench" && w.name == c.name })
	if i < 0 {
		return 0, fmt.Errorf("%s has no result of Benchmark%s", rawResults, c.name)
	}
	return i, nil
}

var mainCosts = []caption{
	{"SuccessOptionsAtCall", "success, options written at the call"},
	{"SuccessReusedPolicy", "success, reused policy"},
	{"ThreeFailures", "three failures, no wait"},
	{"ThreeFailuresTimerReplaced", "the same, with avast's timer replaced by a stub"},
	{"FiveTimers", "five failures, each with a timer of 1 ns"},
	{"FiveTimersCancelable", "the same, under a context that can end"},
}

var otherCosts = []caption{
	{"Do", "`Do` with a policy, success"},
	{"Retry", "`Retry`, success"},
	{"LargeResult", "`Retry`, a result of 1 KiB"},
	{"Until", "`Until`, done at the fourth attempt"},
	{"Wrap", "`Wrap`, success"},
	{"LoopSuccess", "`Loop`, success"},
	{"LoopThreeFailures", "`Loop`, three failures"},
	{"Hedge", "`Hedge`, success"},
	{"Delay", "`Delay`, five waits with full jitter"},
	{"GivingUp", "giving up after six attempts"},
	{"WrappedErrors", "three failures, wrapped 20 deep"},
	{"DeadlineSuccess", "a deadline, success"},
	{"DeadlineThreeFailures", "a deadline, three failures"},
	{"MaxElapsed", "`MaxElapsed`, success"},
	{"AttemptTimeout", "`AttemptTimeout`, success"},
	{"OnRetrySuccess", "`OnRetry`, success"},
	{"OnRetryThreeFailures", "`OnRetry`, three failures"},
	{"OnDone", "`OnDone`, success"},
	{"Logger", "`Logger`, three failures, as JSON"},
	{"BudgetSuccess", "a budget, success"},
	{"BudgetThreeFailures", "a budget, three failures"},
	{"ParallelSuccess", "parallel callers, success"},
	{"ParallelThreeFailures", "parallel callers, three failures"},
	{"ParallelBudgetSuccess", "parallel callers, one budget"},
}

// costSections makes the tables of costs. A benchmark with no caption stands
// under its own name among the adapters, so that none is left out.
func costSections(works []*work) (map[string]string, error) {
	sections := map[string]string{}
	works = slices.Clone(works)
	for section, captions := range map[string][]caption{"main-costs": mainCosts, "other-costs": otherCosts} {
		var rows []*work
		for _, c := range captions {
			i, err := c.find(works)
			if err != nil {
				return nil, err
			}
			row := *works[i]
			row.name = c.text
			rows, works = append(rows, &row), slices.Delete(works, i, i+1)
		}
		sections[section] = comparison(rows).Markdown()
	}

	var waiting []*work
	var groups []string
	grouped := map[string][]*work{}
	for _, w := range works {
		if w.pkg == "bench" && strings.HasPrefix(w.name, "Waiting/") {
			waiting = append(waiting, w)
			continue
		}
		group := groupOf(w)
		row := *w
		row.name = "`" + w.name + "`"
		groups, grouped[group] = include(groups, group), append(grouped[group], &row)
	}
	sections["waiting"] = waitingTable(waiting).Markdown()
	var adapters []string
	slices.SortFunc(groups, func(a, b string) int { // protocols first
		return cmp.Or(cmp.Compare(strings.Count(a, "`"), strings.Count(b, "`")), cmp.Compare(a, b))
	})
	for _, group := range groups {
		adapters = append(adapters, "### "+group+"\n\n"+comparison(grouped[group]).Markdown())
	}
	sections["adapters"] = strings.Join(adapters, "\n")
	return sections, nil
}

// groupOf names the table in which a benchmark with no caption stands.
func groupOf(w *work) string {
	for _, protocol := range []string{"HTTP", "gRPC"} {
		if w.pkg == "bench" && strings.HasPrefix(w.name, strings.ToUpper(protocol)) {
			return protocol
		}
	}
	return "Package `" + cmp.Or(w.pkg, ours) + "`"
}

// libsOf lists the libraries of works: the bare function, ours, then the peers.
func libsOf(works []*work) (libs []string) {
	for _, w := range works {
		libs = include(libs, w.libs...)
	}
	lastFirst := []string{"failsafe", "eapache", "sethvargo", "avast", "cenkalti", ours, bare}
	rank := func(lib string) int { return slices.Index(lastFirst, lib) }
	slices.SortStableFunc(libs, func(a, b string) int { return rank(b) - rank(a) })
	return libs
}

func isPeer(lib string) bool { return lib != ours && lib != bare }

// comparison has a row for each work, and a column for each library.
func comparison(works []*work) report.Table {
	libs := libsOf(works)
	head := append([]string{"work"}, libs...)
	hasPeer := slices.ContainsFunc(libs, isPeer)
	if hasPeer {
		head = append(head, "fastest peer ÷ retry")
	}
	table := report.Table{head}
	for _, w := range works {
		row := []string{w.name}
		for _, lib := range libs {
			row = append(row, w.cell(lib))
		}
		if hasPeer {
			row = append(row, w.ratio())
		}
		table.Add(row...)
	}
	return table
}

// cell gives a library's time and allocations, and any metric of the
// benchmark's own.
func (w *work) cell(lib string) string {
	var lines []string
	if e, ok := w.estimate(lib, timeUnit); ok {
		lines = append(lines, duration(e.median)+" / "+report.Count(w.median(lib, allocsUnit)))
	}
	for _, unit := range w.units {
		if e, ok := w.estimate(lib, unit); ok && unit != timeUnit && unit != allocsUnit && unit != "B/op" {
			lines = append(lines, quantity(e.median, unit))
		}
	}
	return strings.ReplaceAll(strings.Join(lines, "<br>"), " ", "\u00a0") // a figure stays on one line
}

// fastestPeer returns the name of the fastest peer, or "".
func (w *work) fastestPeer() (fastest string) {
	for _, lib := range w.libs {
		if isPeer(lib) && (fastest == "" || w.median(lib, timeUnit) < w.median(fastest, timeUnit)) {
			fastest = lib
		}
	}
	return fastest
}

// ratio compares the fastest peer's time with ours, and then what each adds to
// the bare function. It is bold if the peer is faster.
func (w *work) ratio() string {
	us, ok := w.estimate(ours, timeUnit)
	peer, hasPeer := w.estimate(w.fastestPeer(), timeUnit)
	if !ok || !hasPeer {
		return ""
	}
	text := digits(peer.median/us.median, 2) + "×"
	if peer.median < us.median {
		text = "**" + text + "**"
	}
	if spread := max(us.spread, peer.spread); spread >= 0 {
		text += fmt.Sprintf(" ±%.0f%%", spread)
	}
	// What we add means nothing if it is within the noise.
	if floor, ok := w.estimate(bare, timeUnit); ok && min(us.median, peer.median) > floor.median*(1+max(0, floor.spread, us.spread)/100) {
		text += "<br>over bare: " + digits((peer.median-floor.median)/(us.median-floor.median), 2) + "×"
	}
	return text
}

func waitingTable(works []*work) report.Table {
	libs := libsOf(works)
	table := report.Table{append([]string{"calls", "measure"}, libs...)}
	for _, w := range works {
		calls, _ := strconv.Atoi(strings.TrimPrefix(w.name, "Waiting/calls="))
		for _, m := range []struct {
			text, unit string
			format     func(float64) string
		}{
			{"bytes a call", "B/call", report.Count[float64]},
			{"median lateness", "p50-late-sec", duration},
			{"99th percentile", "p99-late-sec", duration},
		} {
			row := []string{report.Count(calls), m.text}
			for _, lib := range libs {
				row = append(row, m.format(w.median(lib, m.unit)))
			}
			table.Add(row...)
		}
	}
	return table
}

// quantity writes a metric. benchstat has turned any nanoseconds into seconds.
func quantity(value float64, unit string) string {
	if before, after, timed := strings.Cut(unit, "sec"); timed && (before == "" || strings.HasSuffix(before, "-")) {
		return strings.TrimSpace(duration(value) + after + " " + strings.TrimSuffix(before, "-"))
	}
	return digits(value, 3) + " " + unit
}

func duration(seconds float64) string {
	for _, unit := range []string{"s", "ms", "µs"} {
		if seconds >= 1 {
			return digits(seconds, 3) + " " + unit
		}
		seconds *= 1000
	}
	return digits(seconds, 3) + " ns"
}

// digits writes a number to n significant digits, or all of its whole part.
func digits(x float64, n int) string {
	if x == 0 || math.Abs(x) >= math.Pow10(n-1) {
		return report.Count(x)
	}
	return strconv.FormatFloat(x, 'f', n-1-int(math.Floor(math.Log10(math.Abs(x)))), 64)
}
