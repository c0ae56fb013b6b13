package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The libraries that are not peers.
const (
	ours = "retry"
	bare = "bare"
)

// An estimate is a median, and how far its 95% interval reaches from it, in
// percent. The spread is negative if there were too few runs to tell.
type estimate struct{ median, spread float64 }

// A work is one benchmark, under every library that does it.
type work struct {
	pkg, name string
	libs      []string // in the order that they ran
	units     []string
	estimates map[[2]string]estimate // by library and unit
}

func (w *work) estimate(lib, unit string) (estimate, bool) {
	e, ok := w.estimates[[2]string{lib, unit}]
	return e, ok
}

func (w *work) median(lib, unit string) float64 { return w.estimates[[2]string{lib, unit}].median }

// A summary is what benchstat makes of the results.
type summary struct {
	config map[string]string // cpu, goos and the like
	works  []*work
}

// noise tells the median spread of the times, which is large if the machine was busy.
func (s *summary) noise() string {
	var spreads []float64
	for _, w := range s.works {
		for _, lib := range w.libs {
			if e, ok := w.estimate(lib, timeUnit); ok && e.spread >= 0 {
				spreads = append(spreads, e.spread)
			}
		}
	}
	if len(spreads) == 0 {
		return "That is too few to tell the noise."
	}
	slices.Sort(spreads)
	return fmt.Sprintf("Half of the times are known to within ±%.0f%%.", spreads[len(spreads)/2])
}

func summarize() (*summary, error) {
	table, err := output(command(".", "go", "tool", "benchstat", "-format=csv", rawResults))
	if err != nil {
		return nil, err
	}
	return parseBenchstat(table)
}

func parseBenchstat(table []byte) (*summary, error) {
	s := &summary{config: map[string]string{}}
	var unit string
	for line := range bytes.Lines(table) {
		record, _ := csv.NewReader(bytes.NewReader(line)).Read() // nil for a blank line
		switch {
		case len(record) == 1:
			key, value, _ := strings.Cut(record[0], ":")
			s.config[key] = strings.TrimSpace(value)
		case len(record) < 3 || record[0] == "geomean":
		case record[0] == "":
			unit = record[1]
		default:
			median, err := strconv.ParseFloat(record[1], 64)
			if err != nil {
				return nil, fmt.Errorf("benchstat's row for %s: %w", record[0], err)
			}
			spread, err := strconv.ParseFloat(strings.TrimSuffix(record[2], "%"), 64)
			if err != nil { // "∞"
				spread = -1
			}
			s.add(record[0], unit, estimate{median, spread})
		}
	}
	return s, nil
}

var (
	coresPart = regexp.MustCompile(`-\d+$`)
	libPart   = regexp.MustCompile(`/lib=([^/]+)`)
)

// roles are the names that the end-to-end benchmarks give to the two sides.
var roles = map[string]string{"by-hand": bare, "Tx": ours, "river": bare, "retryriver": ours}

func (s *summary) add(name, unit string, e estimate) {
	name, lib := coresPart.ReplaceAllString(name, ""), ours
	if part := libPart.FindStringSubmatch(name); part != nil {
		name, lib = strings.Replace(name, part[0], "", 1), part[1]
	} else if role, ok := roles[path.Base(name)]; ok {
		name, lib = path.Dir(name), role
	}
	pkg := strings.TrimPrefix(strings.TrimPrefix(s.config["pkg"], rootPackage), "/")
	i := slices.IndexFunc(s.works, func(w *work) bool { return w.pkg == pkg && w.name == name })
	if i < 0 {
		i, s.works = len(s.works), append(s.works, &work{pkg: pkg, name: name, estimates: map[[2]string]estimate{}})
	}
	w := s.works[i]
	w.libs, w.units = include(w.libs, lib), include(w.units, unit)
	w.estimates[[2]string{lib, unit}] = e
}

// include appends to list those of names that it lacks.
func include(list []string, names ...string) []string {
	for _, name := range names {
		if !slices.Contains(list, name) {
			list = append(list, name)
		}
	}
	return list
}
