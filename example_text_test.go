package retry_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/retry/retry"
)

func ExampleParsePolicy() {
	policy, err := retry.ParsePolicy("retries=8 delay=200ms max-delay=10s jitter=none")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(policy.Delay(1), policy.Delay(2), policy.Delay(8))

	_, err = retry.ParsePolicy("max-elapsed=60")
	fmt.Println(err)
	// Output:
	// 200ms 400ms 10s
	// retry: invalid policy text: max-elapsed="60": want a duration with a unit, such as 200ms or 2m
}

func ExamplePolicy_UnmarshalText() {
	flags := flag.NewFlagSet("worker", flag.ExitOnError)

	defaults := retry.MustPolicy(retry.If(retry.IsTransient), retry.Exponential(time.Second, time.Minute))
	policy := new(retry.Policy)
	flags.TextVar(policy, "retry", defaults, "how to retry the ledger")

	_ = flags.Parse([]string{"-retry", "retries=2 delay=5s"})
	fmt.Println(policy)
	// Output: retries=2 backoff=exponential delay=5s max-delay=1m0s
}

func ExamplePolicy_UnmarshalJSON() {
	file := []byte(`{"retry": {"retries": 8, "max_elapsed": "2m"}}`)

	config := struct {
		Retry retry.Policy `json:"retry"`
	}{*retry.MustPolicy(retry.If(retry.IsTransient))}
	if err := json.Unmarshal(file, &config); err != nil {
		log.Fatal(err)
	}

	fmt.Println(&config.Retry)
	// Output: retries=8 max-elapsed=2m0s
}
