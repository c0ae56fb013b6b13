package reasons

import (
	"log"
	"time"

	"github.com/avast/retry-go/v4"
	"github.com/cenkalti/backoff/v4"
)

type linear struct{ backoff.BackOff }

func (l *linear) NextBackOff() time.Duration { return l.BackOff.NextBackOff() }

type config struct{ schedule backoff.BackOff }

func ownSchedules(c config, timer backoff.Timer, clock backoff.Clock, options []retry.Option) {
	_ = backoff.Retry(work, &linear{})                                                                    // want `a schedule of its own, linear`
	_ = backoff.Retry(work, c.schedule)                                                                   // want `what c.schedule holds is decided elsewhere`
	_ = backoff.RetryNotifyWithTimer(work, &backoff.ZeroBackOff{}, nil, timer)                            // want `a timer of its own`
	_ = backoff.Retry(work, backoff.NewExponentialBackOff(backoff.WithClockProvider(clock)))              // want `a clock of its own`
	_ = backoff.Retry(work, backoff.NewExponentialBackOff(backoff.WithMultiplier(0.5)))                   // want `its waits shrink`
	_ = backoff.Retry(work, &backoff.ExponentialBackOff{MaxElapsedTime: time.Hour})                       // want `does not stop at MaxElapsedTime`
	_ = backoff.Retry(work, backoff.WithMaxRetries(backoff.WithMaxRetries(&backoff.ZeroBackOff{}, 1), 2)) // want `WithMaxRetries twice`
	_ = retry.Do(work, options...)                                                                        // want `what options holds is decided elsewhere`
	_ = retry.Do(work, retry.WithTimer(nil))                                                              // want `a timer of its own`
	_ = retry.Do(work, retry.DelayType(func(uint, error, *retry.Config) time.Duration { return 0 }))      // want `a schedule of its own, in DelayType`
}

func choosesSchedule(quick bool) error {
	var b backoff.BackOff = backoff.NewExponentialBackOff()
	if quick {
		b = &backoff.ZeroBackOff{}
	}
	return backoff.Retry(work, b) // want `b is not always the same`
}

func addsOption(quick bool) error {
	options := []retry.Option{retry.Attempts(3)}
	if quick {
		options = append(options, retry.Delay(0))
	}
	return retry.Do(work, options...) // want `options is not always the same`
}

func resetsInAttempt() error {
	b := backoff.NewExponentialBackOff()
	return backoff.Retry(func() error { // want `b changes while the call runs`
		b.Reset()
		return work()
	}, b)
}

func readsSchedule() {
	b := backoff.NewExponentialBackOff()
	_ = backoff.Retry(work, b) // want `b is also used at`
	log.Print(b.GetElapsedTime())
}

func changesThroughAlias() error {
	b := backoff.NewExponentialBackOff()
	alias := b
	alias.MaxInterval = time.Second
	return backoff.Retry(work, b) // want `b is also used at`
}

func sharesScheduleWithCallThatStays() bool {
	b := backoff.NewExponentialBackOff()
	_ = backoff.Retry(work, b)                 // want `b is also used at`
	return backoff.Retry(work, b) == errBroken // want `a comparison at`
}

func waitsByHand() { time.Sleep(backoff.NewExponentialBackOff().NextBackOff()) } // want `the code does its own waiting`

func verbose() bool { return true }

func dropsCall() error {
	return retry.Do(work, retry.LastErrorOnly(verbose())) // want `no use for verbose\(\)`
}

func dropsVariable() error {
	last := true
	return retry.Do(work, retry.LastErrorOnly(last)) // want `no use for last`
}

func hidesBuiltin(max time.Duration) error {
	return backoff.Retry(work, backoff.NewConstantBackOff(max)) // want `needs Go's own max`
}

func optsOut() error {
	//retryfix:ignore the comparison with the old library needs it
	return backoff.Retry(work, &backoff.ZeroBackOff{})
}
