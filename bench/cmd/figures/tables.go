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

// A caption says in words what a benchmark does.
type caption struct{ pkg, name, text string }

func (c caption) find(works []*work) (*work, error) {
	i := slices.IndexFunc(works, func(w *work) bool { return w.pkg == c.pkg && w.name == c.name })
	if i < 0 {
		return nil, fmt.Errorf("%s has no result of Benchmark%s", rawResults, c.name)
	}
	return works[i], nil
}

// costRows are the benchmarks that the page shows.
var costRows = []caption{
	{"bench", "SuccessOptionsAtCall", "success, options written at the call"},
	{"bench", "ThreeFailures", "three failures, no wait"},
	{"bench", "ThreeFailuresTimerReplaced", "the same, with avast's timer replaced by a stub"},
	{"bench", "FiveTimers", "five failures, each with a timer of 1 ns"},
	{"bench", "SuccessReusedPolicy", "success, reused policy"},
	{"bench", "Retry", "`Retry`, success"},
	{"bench", "LargeResult", "`Retry`, a result of 1 KiB"},
	{"bench", "LoopSuccess", "`Loop`, success"},
	{"bench", "Seq/items=10000", "`Seq`, 10,000 items"},
	{"bench", "Hedge", "`Hedge`, success"},
	{"bench", "Delay", "`Delay`, five waits with full jitter"},
	{"bench", "OnRetrySuccess", "`OnRetry`, success"},
	{"bench", "BudgetSuccess", "a budget, success"},
	{"bench", "PacerSuccess", "a pacer, success"},
	{"bench", "HTTPGet", "a GET, as a `RoundTripper`"},
	{"bench", "HTTPClientGet", "a GET, with one `http.Client` on each side"},
	{"bench", "HTTPGetResumable", "a GET that could resume, as a `RoundTripper`"},
	{"bench", "HTTPPostSmall", "a small POST"},
	{"bench", "HTTPHedgedGet", "a GET that may be hedged"},
	{"bench", "HTTPDownload", "a download of 8 MiB on loopback"},
	{"bench", "GRPCNoOpInvoker/method=idempotent", "gRPC over a no-op invoker"},
	{"bench", "GRPCLoopback/method=idempotent", "gRPC on loopback"},
	{"retrysql", "Overhead", "`retrysql.Tx` over a no-op driver"},
	{"e2e/rivertests", "Jobs/PostgreSQL", "a River job on PostgreSQL"},
}

var hedgeRows = []caption{
	{"bench", "HedgeSlowTail", "2% of responses take 100 times as long"},
	{"bench", "HedgeSlowServer", "all take four times the hedging delay"},
}

// costSections makes the tables of costs for the page and the README.
func costSections(works []*work) (sections map[string]string, err error) {
	sections = map[string]string{}
	if sections["costs"], err = besideFastestPeer(works); err != nil {
		return nil, err
	}
	if sections["headline-costs"], err = headlineCosts(works); err != nil {
		return nil, err
	}
	if sections["hedging"], err = hedgingTable(works); err != nil {
		return nil, err
	}
	waiting, err := caption{pkg: "bench", name: "Waiting/calls=100000"}.find(works)
	if err != nil {
		return nil, err
	}
	sections["waiting"] = waitingTable(waiting).Markdown()
	return sections, nil
}

func besideFastestPeer(works []*work) (string, error) {
	table := report.Table{{"time / allocations of one call", "retry", "fastest peer", "peer ÷ retry", "no library"}}
	for _, c := range costRows {
		w, err := c.find(works)
		if err != nil {
			return "", err
		}
		peer := w.fastestPeer()
		table.Add(c.text, w.cost(ours), strings.TrimSpace(w.cost(peer)+" "+peer), w.ratio(), w.cost(bare))
	}
	return table.Markdown(), nil
}

// headlineCosts is the README's table: the first two rows, in short.
func headlineCosts(works []*work) (string, error) {
	table := report.Table{{"time / allocations", "retry", "fastest peer"}}
	for _, c := range costRows[:2] {
		w, err := c.find(works)
		if err != nil {
			return "", err
		}
		table.Add(c.text, w.cost(ours), w.cost(w.fastestPeer()))
	}
	return table.Markdown(), nil
}

func hedgingTable(works []*work) (string, error) {
	var table report.Table
	for _, c := range hedgeRows {
		w, err := c.find(works)
		if err != nil {
			return "", err
		}
		if table == nil {
			table.Add(append([]string{"99th percentile, and extra requests"}, w.libs...)...)
		}
		row := []string{c.text}
		for _, lib := range w.libs {
			row = append(row, fmt.Sprintf("%.0f ms, %.1f%%", w.median(lib, "p99-ms"), w.median(lib, "extra-%")))
		}
		table.Add(row...)
	}
	return table.Markdown(), nil
}

// everyCost returns a table for each set of libraries that some benchmarks of a
// package share.
func everyCost(works []*work) (tables []string) {
	var groups []string
	grouped := map[string][]*work{}
	for _, w := range works {
		group := "Package " + cmp.Or(w.pkg, ours) + ": " + strings.Join(libsOf([]*work{w}), ", ")
		groups, grouped[group] = include(groups, group), append(grouped[group], w)
	}
	for _, group := range groups {
		tables = append(tables, group+"\n\n"+comparison(grouped[group]).Markdown())
	}
	return tables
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

// isPeer is false for our variants too, such as retry-StallTimeout.
func isPeer(lib string) bool { return lib != ours && lib != bare && !strings.HasPrefix(lib, ours+"-") }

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

// cost gives a library's time and allocations, on one line.
func (w *work) cost(lib string) string {
	e, ok := w.estimate(lib, timeUnit)
	if !ok {
		return ""
	}
	return strings.ReplaceAll(duration(e.median)+" / "+report.Count(w.median(lib, allocsUnit)), " ", "\u00a0")
}

// cell gives a library's cost, and any metric of the benchmark's own.
func (w *work) cell(lib string) string {
	var lines []string
	if cost := w.cost(lib); cost != "" {
		lines = append(lines, cost)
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

func waitingTable(w *work) report.Table {
	libs := libsOf([]*work{w})
	row := []string{"bytes a call"}
	for _, lib := range libs {
		row = append(row, report.Count(w.median(lib, "B/call")))
	}
	return report.Table{append([]string{"100,000 waiting calls"}, libs...), row}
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
