package retryhttp

import (
	"context"
	"hash/maphash"
	"time"
)

// overlap is how many of the last bytes a resumption fetches again, where it
// does not fetch them all.
const overlap = 256

// A recheck compares what the reader has had with what a later response holds,
// where two versions of a file could have one validator:
//
//   - A recent file may have been written again within the same second. All that
//     was read is compared.
//   - A copy may keep the date of the file that it replaces, and a redirect may
//     lead to another file. The last bytes are compared.
//
// A nil recheck compares nothing.
type recheck struct {
	start, end int64         // what the reader has had
	tail       [overlap]byte // its last bytes
	all        maphash.Hash  // its sum, while recent. Not a CRC, which is blind to files that hold their own

	dateOnly bool
	recent   bool
	settled  time.Time // from then on, a write gets a new date, whatever the server's clock says

	checkedTo int64 // end, as it was when the latest comparison began
	want      uint64
	got       maphash.Hash
}

// newRecheck returns nil if the validator is proof enough.
func newRecheck(v validator, owed span, redirected bool) *recheck {
	dateOnly, recent := v.dateOnly(owed.size), v.recent(owed.size)
	if !dateOnly && !recent && !redirected {
		return nil
	}
	return &recheck{
		start: owed.start, end: owed.start, checkedTo: owed.start,
		dateOnly: dateOnly, recent: recent, settled: time.Now().Add(dateResolution),
	}
}

// record notes bytes that the reader gets.
func (r *recheck) record(p []byte) {
	if r == nil {
		return
	}
	r.end += int64(len(p))
	if r.recent {
		_, _ = r.all.Write(p)
	}
	p = p[max(0, len(p)-overlap):]
	copy(r.tail[:], r.tail[len(p):])
	copy(r.tail[overlap-len(p):], p)
}

// resumeAt returns the offset to ask for, after a response that got as far as
// next. moved says that the request is for a new URL.
func (r *recheck) resumeAt(next int64, moved bool) int64 {
	switch {
	case r == nil:
		return next
	case r.recent:
		return r.start
	case next == r.end && (moved || r.dateOnly && r.checkedTo < r.end):
		return max(r.start, r.end-overlap)
	default:
		return next // a comparison that was cut goes on, so that short responses add up
	}
}

// awaitSettled waits until the validator can be trusted, if a recent file has
// been fetched again once already. Otherwise every break would start it over.
func (r *recheck) awaitSettled(ctx context.Context) {
	if r != nil && r.recent && r.checkedTo > r.start {
		ctx, cancel := context.WithDeadline(ctx, r.settled)
		defer cancel()
		<-ctx.Done()
	}
}

// rewind begins a comparison with a response that starts at from, and was asked
// for at that time.
func (r *recheck) rewind(from int64, asked time.Time) {
	r.got.SetSeed(r.all.Seed())
	if r.checkedTo = r.end; r.recent {
		r.want, r.recent = r.all.Sum64(), asked.Before(r.settled)
	} else {
		r.want = maphash.Bytes(r.all.Seed(), r.tail[overlap-(r.end-from):])
	}
}

// compare takes the next bytes of a comparison, which end at next. It returns
// errOtherFile if they were the last, and the sums differ.
func (r *recheck) compare(p []byte, next int64) error {
	if _, _ = r.got.Write(p); next == r.end && r.got.Sum64() != r.want {
		return errOtherFile
	}
	return nil
}
