// Figures remakes the tables of docs/benchmarks.md and the README, and the plots.
// It prints the tables that they have no room for. It runs the simulations, the
// trials for faults and the workspace's benchmarks, whose medians it takes from
// benchstat. From the repository's root:
//
//	go -C bench run ./cmd/figures
//
// The benchmarks' own output is left in bench/benchmarks.out.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/retry/retry/bench/internal/report"
)

// Paths are relative to the bench module.
const (
	docs       = "../docs"
	page       = "benchmarks.md"
	readme     = "../README.md"
	rawResults = "benchmarks.out"
)

func main() {
	// With ten runs, benchstat's interval leaves out the fastest and the slowest.
	effort := effort{runs: 10, each: 150 * time.Millisecond}
	quick := flag.Bool("quick", false, "run each benchmark once and briefly, for a trial of this command")
	reuse := flag.Bool("reuse", false, "run no benchmark, and take the results in "+rawResults)
	only := flag.String("only", "", "remake one `part`: behaviour, which needs no idle machine, or costs")
	out := flag.String("out", docs, "the `folder` to write the page and the plots to")
	flag.Parse()
	if *quick {
		effort.runs, effort.each = 1, 10*time.Millisecond
	}
	if *reuse {
		effort.runs = 0
	}
	if !slices.Contains([]string{"", "behaviour", "costs"}, *only) {
		log.Fatalf("-only=%s: want behaviour or costs", *only)
	}
	if err := remake(effort, *only, *out); err != nil {
		log.Fatal(err)
	}
}

func remake(effort effort, only, out string) error {
	if _, err := os.Stat(filepath.Join(docs, page)); err != nil {
		return fmt.Errorf("run this in the bench folder: %w", err)
	}
	scratch, err := os.MkdirTemp("", "figures")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	sections := map[string]string{}
	if only != "costs" {
		if err := addBehaviour(sections, scratch, out); err != nil {
			return err
		}
	}
	if only != "behaviour" {
		if err := addCosts(sections, scratch, effort); err != nil {
			return err
		}
	}

	shown, err := rewriteFile(filepath.Join(docs, page), filepath.Join(out, page), sections)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		if !slices.Contains(shown, name) {
			fmt.Printf("## %s\n\n%s\n", name, sections[name])
		}
	}
	if out == docs {
		_, err = rewriteFile(readme, readme, sections)
	}
	return err
}

// addBehaviour runs the simulations and the trials, which leave their results in
// scratch. It adds their tables to sections, and draws the plots in out.
func addBehaviour(sections map[string]string, scratch, out string) error {
	log.Print("simulations and faults")
	tests := command(".", "go", "test", "-count=1", "-timeout=1h", "./sim", "./faults")
	tests.Env = append(os.Environ(), report.DirVariable+"="+scratch)
	if _, err := output(tests); err != nil {
		return err
	}
	files, err := os.ReadDir(scratch)
	if err != nil {
		return err
	}
	for _, file := range files {
		if name := strings.TrimSuffix(file.Name(), ".json"); name != "timelines" {
			table, err := report.Load[report.Table](scratch, name)
			if err != nil {
				return err
			}
			sections[name] = table.Markdown()
		}
	}
	timelines, err := report.Load[[]report.Timeline](scratch, "timelines")
	if err != nil {
		return err
	}
	if err := drawOutage(filepath.Join(out, "outage.svg"), timelines); err != nil {
		return err
	}
	return drawSchedules(filepath.Join(out, "schedules.svg"))
}

// addCosts runs the benchmarks, and adds their tables to sections.
func addCosts(sections map[string]string, scratch string, effort effort) error {
	if effort.runs > 0 {
		if err := effort.measure(scratch); err != nil {
			return err
		}
	}
	results, err := summarize()
	if err != nil {
		return err
	}
	costs, err := costSections(results.works)
	if err != nil {
		return err
	}
	maps.Copy(sections, costs)
	sections["every benchmark"] = strings.Join(everyCost(results.works), "\n")
	sections["hardware"] = fmt.Sprintf("%s, %d cores, %s/%s, %s. Runs of each benchmark: %s. %s\n",
		results.config["cpu"], runtime.NumCPU(), results.config["goos"], results.config["goarch"], runtime.Version(),
		results.config["runs"], results.noise())
	return nil
}
