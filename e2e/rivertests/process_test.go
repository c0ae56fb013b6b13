//go:build !(386 || arm || mips || mipsle)

package rivertests

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/stretchr/testify/require"

	"github.com/retry/retry"
	"github.com/retry/retry/retryriver"
)

const roleVariable, sourceVariable = "RIVERTESTS_ROLE", "RIVERTESTS_SOURCE"

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		if err := serve(role); err != nil {
			log.Fatal(err)
		}
		return
	}
	_ = flag.Set("test.parallel", "6") // these tests mostly wait; the command line still wins
	dir, err := os.MkdirTemp("", "rivertests")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	webhook = sync.OnceValues(func() (string, error) { return buildWebhook(dir) })
	m.Run()
}

// serve is a worker process. It ends when its standard input does.
func serve(role string) error {
	d, err := openDatabase(os.Getenv(sourceVariable))
	if err != nil {
		return err
	}
	fn := func(ctx context.Context, j *job) error {
		if _, err := d.db.ExecContext(ctx, insertEffect, j.Attempt); err != nil {
			return err
		}
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
	policy := retry.MustPolicy(retry.MaxRetries(1), retry.Fixed(0), retry.If(retry.Is(errBoom)))
	if role == "flaky" {
		policy = retry.MustPolicy(retry.Forever(), retry.Exponential(time.Millisecond, 50*time.Millisecond))
		fn = func(ctx context.Context, j *job) error {
			pause := func() { time.Sleep(rand.N(10 * time.Millisecond)) }
			switch pause(); rand.N(10) {
			case 0:
				panic(errBoom)
			case 1, 2, 3:
				return errBoom
			case 4:
				return errors.Join(d.apply(ctx, j, pause), errBoom)
			default:
				defer pause()
				return d.apply(ctx, j, pause)
			}
		}
	}
	worker, err := retryriver.NewWorker(fn, policy)
	if err != nil {
		return err
	}
	config := configFor(worker)
	config.FetchCooldown = 25 * time.Millisecond // fewer and larger fetches
	config.Queues[river.QueueDefault] = river.QueueConfig{MaxWorkers: 30}
	c, err := d.newClient(config)
	if err != nil {
		return err
	}
	if err := c.Start(context.Background()); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// spawn starts a worker process. A "flaky" one fails often and commits effects.
// A "crash" one has MaxRetries(1), and writes the attempt's number as an effect
// before it kills itself.
func (q *queue) spawn(role string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(q.tb, err)
	ctx, cancel := context.WithTimeout(q.tb.Context(), 2*patience)
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), roleVariable+"="+role, sourceVariable+"="+q.source)
	cmd.Stderr = os.Stderr
	_, err = cmd.StdinPipe()
	require.NoError(q.tb, err)
	require.NoError(q.tb, cmd.Start())
	q.tb.Cleanup(func() { cancel(); _ = cmd.Wait() })
	return cmd
}

// crash has a process die in the next attempt, and has River rescue the job.
func (q *queue) crash() {
	require.Error(q.tb, q.spawn("crash").Wait())
	q.rescue(10 * time.Millisecond)
}
