package pace

// refusals estimates how many refusals come from too high a rate, and how many are
// personal: the call would be refused at any rate, for its key or its size.
//
// Second attempts tell them apart. After a personal refusal the call is refused
// again, and after any other it has the same chance as a new call.
type refusals struct {
	recent, usual float64 // the share of new calls refused, over the last few and over many
	personal      float64 // the share of those refusals that are personal
	blame         float64 // refusals that are put down to the rate, but not yet acted on
}

// add records an attempt of a call that was refused earlier times before. refused is
// 1 or 0.
func (r *refusals) add(earlier int, refused float64) {
	switch {
	case earlier == 0:
		r.recent += (refused - r.recent) / 16
		r.usual += (refused - r.usual) / 64
	case earlier == 1 && !r.common():
		chance := min(r.recent, 0.5)
		r.personal = max(0, r.personal+((refused-chance)/(1-chance)-r.personal)/8)
	}
}

// common reports whether far more calls are refused than personal causes explain.
func (r *refusals) common() bool { return r.recent > r.personal*min(r.usual, 0.3)+0.3 }

// conclusive reports whether the refusals show that the rate is too high.
func (r *refusals) conclusive() bool { return r.common() || r.personal < 0.25 }

// blameRate reports whether to act on a new call's refusal. It does so for the
// share of them that the rate causes.
func (r *refusals) blameRate() bool {
	if r.common() {
		return true
	}
	if r.blame += 1 - r.personal; r.blame < 1 {
		return false
	}
	r.blame--
	return true
}
