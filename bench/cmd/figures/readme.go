package main

import (
	"slices"

	"github.com/retry/retry/bench/internal/report"
)

const readme = "../README.md"

var headlines = append(slices.Clone(mainCosts[:5]), caption{"HTTPClientGet", "a GET through a client, over an instant transport"})

// rewriteReadme sets each headline work beside its fastest peer.
func rewriteReadme(works []*work) error {
	table := report.Table{{"time / allocations of one call", "retry", "fastest peer", ""}}
	for _, c := range headlines {
		i, err := c.find(works)
		if err != nil {
			return err
		}
		peer := works[i].fastestPeer()
		table.Add(c.text, works[i].cell(ours), works[i].cell(peer), peer)
	}
	return rewriteFile(readme, readme, map[string]string{"headline": table.Markdown()})
}
