package retry_test

import (
	"flag"
	"math"
	"slices"

	"golang.org/x/exp/constraints"
	_ "pgregory.net/rapid" // for its flags
)

// Property tests draw the same cases in every run, unless -rapid.seed is given.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

type number interface {
	constraints.Integer | constraints.Float
}

func mean[T number](samples []T) (m float64) {
	for _, x := range samples {
		m += float64(x) / float64(len(samples))
	}
	return m
}

// deviation returns the standard deviation.
func deviation[T number](samples []T) float64 {
	m := mean(samples)
	squares := make([]float64, len(samples))
	for i, x := range samples {
		squares[i] = (float64(x) - m) * (float64(x) - m)
	}
	return math.Sqrt(mean(squares))
}

// percentile returns the least sample that p percent of them do not exceed.
func percentile[T number](samples []T, p int) T {
	return slices.Sorted(slices.Values(samples))[(len(samples)*p+99)/100-1]
}
