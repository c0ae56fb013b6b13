package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const rootPackage = "github.com/retry/retry"

// An effort is how often, and for how long, each benchmark runs.
type effort struct {
	runs int
	each time.Duration
}

// A suite is the benchmarks of one package.
type suite struct{ path, dir, binary string }

// measure runs every suite and writes rawResults. It makes whole rounds, so that
// a slow spell of the machine cannot fall on all the runs of one library.
func (e effort) measure(scratch string) error {
	suites, err := buildSuites(scratch)
	if err != nil {
		return err
	}
	raw := fmt.Appendf(nil, "runs: %d, of %v or more\n", e.runs, e.each)
	for round := range e.runs {
		for _, s := range suites {
			log.Printf("round %d of %d: %s", round+1, e.runs, s.path)
			for _, flags := range e.passes(s.path) {
				results, err := output(command(s.dir, s.binary, append(flags, "-test.run=^$", "-test.benchmem")...))
				if err != nil {
					return err
				}
				if !bytes.Contains(results, []byte("\nBenchmark")) {
					log.Print(flags, " measured nothing: is a server missing?")
				}
				raw = append(raw, results...)
			}
		}
	}
	return os.WriteFile(rawResults, raw, 0o644)
}

// passes returns the flags of each run of a package's tests. A queue of work
// takes a while to reach its pace, so those benchmarks get a count, not a time.
func (e effort) passes(pkg string) [][]string {
	timed := "-test.benchtime=" + e.each.String()
	counted := func(perMillisecond int64) string {
		return fmt.Sprintf("-test.benchtime=%dx", perMillisecond*e.each.Milliseconds())
	}
	switch strings.TrimPrefix(pkg, rootPackage) {
	case "": // package bench times the rest of the core, beside the peers
		return [][]string{{"-test.bench=Budget", timed}}
	case "/e2e/sqltests":
		return [][]string{{"-test.bench=.", "-test.skip=Transfers", timed}, {"-test.bench=Transfers", counted(4)}}
	case "/e2e/rivertests":
		return [][]string{{"-test.bench=.", counted(50)}}
	}
	return [][]string{{"-test.bench=.", timed}}
}

// buildSuites compiles into dir the tests of each package of the workspace that
// has a benchmark.
func buildSuites(dir string) (suites []suite, err error) {
	list, err := output(command(".", "go", "list", "-f", "{{.ImportPath}} {{.Dir}}", "work"))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(list)) {
		s := suite{binary: filepath.Join(dir, strconv.Itoa(len(suites))+".exe")}
		s.path, s.dir, _ = strings.Cut(strings.TrimSpace(line), " ")
		if has, err := hasBenchmark(s.dir); err != nil {
			return nil, err
		} else if !has {
			continue
		}
		if _, err := output(command(s.dir, "go", "test", "-c", "-vet=off", "-o", s.binary)); err != nil {
			return nil, err
		}
		suites = append(suites, s)
	}
	return suites, nil
}

func hasBenchmark(dir string) (bool, error) {
	tests, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
	for _, name := range tests {
		if code, err := os.ReadFile(name); err != nil || bytes.Contains(code, []byte("\nfunc Benchmark")) {
			return err == nil, err
		}
	}
	return false, err
}

func command(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	return cmd
}

// output returns what cmd prints, or an error that holds all of it.
func output(cmd *exec.Cmd) ([]byte, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w\n%s%s", cmd, err, printed, &complaints)
	}
	return printed, nil
}
