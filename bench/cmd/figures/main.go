// Figures remakes the tables of docs/benchmarks.md, the plots beside it and the
// README's headline figures. It runs the simulations, the trials for faults and
// the workspace's benchmarks, whose medians it takes from benchstat. From the
// repository's root:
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
	"time"

	"github.com/retry/retry/bench/internal/report"
)

// Paths are relative to the bench module.
const (
	docs       = "../docs"
	page       = "benchmarks.md"
	rawResults = "benchmarks.out"
)

func main() {
	// Six is the fewest runs for which benchstat gives an interval.
	effort := effort{runs: 6, each: 80 * time.Millisecond}
	quick := flag.Bool("quick", false, "run each benchmark once and briefly, for a trial of this command")
	reuse := flag.Bool("reuse", false, "run no benchmark, and take the results in "+rawResults)
	out := flag.String("out", docs, "the `folder` to write the page and the plots to")
	flag.Parse()
	if *quick {
		effort.runs, effort.each = 1, 10*time.Millisecond
	}
	if err := remake(effort, *reuse, *out); err != nil {
		log.Fatal(err)
	}
}

func remake(effort effort, reuse bool, out string) error {
	if _, err := os.Stat(filepath.Join(docs, page)); err != nil {
		return fmt.Errorf("run this in the bench folder: %w", err)
	}
	scratch, err := os.MkdirTemp("", "figures")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	sections, err := behaviour(scratch)
	if err != nil {
		return err
	}
	if !reuse {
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
	sections["hardware"] = fmt.Sprintf("%s, %d cores, %s/%s, %s. Runs of each benchmark: %s. %s\n",
		results.config["cpu"], runtime.NumCPU(), results.config["goos"], results.config["goarch"], runtime.Version(),
		results.config["runs"], results.noise())

	if err := rewriteFile(filepath.Join(docs, page), filepath.Join(out, page), sections); err != nil {
		return err
	}
	timelines, err := report.Load[[]report.Timeline](scratch, "timelines")
	if err != nil {
		return err
	}
	if err := drawOutage(filepath.Join(out, "outage.svg"), timelines); err != nil {
		return err
	}
	if err := drawSchedules(filepath.Join(out, "schedules.svg")); err != nil {
		return err
	}
	if out != docs {
		return nil
	}
	return rewriteReadme(results.works)
}

// behaviour runs the simulations and the trials, which leave their results in
// dir, and returns their tables.
func behaviour(dir string) (map[string]string, error) {
	log.Print("simulations and faults")
	tests := command(".", "go", "test", "-count=1", "./sim", "./faults")
	tests.Env = append(os.Environ(), report.DirVariable+"="+dir)
	if _, err := output(tests); err != nil {
		return nil, err
	}
	sections := map[string]string{}
	for _, name := range []string{"contention", "outage", "nested", "faults-core", "faults-http", "faults-sql", "faults-grpc"} {
		table, err := report.Load[report.Table](dir, name)
		if err != nil {
			return nil, err
		}
		sections[name] = table.Markdown()
	}
	return sections, nil
}
