package servers

import (
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience is how long a server may take to start or stop on a busy machine.
const patience = time.Minute

// command prepares a program to run in dir: as an unprivileged user if the test
// runs as root, which database servers refuse.
func command(ctx context.Context, dir string, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.WaitDelay = dir, patience
	confine(cmd)
	return cmd
}

// run runs a program in dir to its end.
func run(tb testing.TB, dir string, argv ...string) {
	tb.Helper()
	output, err := command(tb.Context(), dir, argv...).CombinedOutput()
	require.NoError(tb, err, "%s:\n%s", argv[0], output)
}

// A process is a server that can be stopped and started again.
type process struct {
	tb    testing.TB
	dir   string
	argv  []string
	quit  os.Signal // asks the server to end at once
	ready func(context.Context) error

	cancel context.CancelFunc
	exited chan struct{}
}

// start runs a server in dir, and returns once ready gives nil. When the test
// ends, the server is sent quit, and is killed if that does not end it.
func start(tb testing.TB, dir string, quit os.Signal, ready func(context.Context) error, argv ...string) *process {
	tb.Helper()
	p := &process{tb: tb, dir: dir, argv: argv, quit: quit, ready: ready}
	tb.Cleanup(p.stop)
	p.start()
	return p
}

func (p *process) start() {
	p.tb.Helper()
	// Not the test's context: cleanups that run after it ends may need the server.
	alive, cancel := context.WithCancel(context.Background())
	cmd := command(alive, p.dir, p.argv...)
	cmd.Cancel = func() error { return cmd.Process.Signal(p.quit) }
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	exited := make(chan struct{})
	if err := cmd.Start(); err != nil {
		cancel()
		p.tb.Fatal(err)
	}
	p.cancel, p.exited = cancel, exited
	go func() {
		defer close(exited)
		defer cancel()
		_ = cmd.Wait() // a server that was told to quit may exit with any status
	}()

	ctx, giveUp := context.WithTimeout(alive, patience)
	defer giveUp()
	for err := p.ready(ctx); err != nil; err = p.ready(ctx) {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			p.stop()
			p.tb.Fatalf("%s did not become ready: %v\n%s", p.argv[0], err, &output)
		}
	}
}

func (p *process) stop() {
	if p.cancel != nil {
		p.cancel()
		<-p.exited
	}
}

// Restart stops the server, which ends its connections, starts it again with
// the same port and data, and returns when it is ready. Call it from the test's
// own goroutine.
func (p *process) Restart() {
	p.tb.Helper()
	p.stop()
	p.start()
}

// listening returns a readiness check that passes once addr takes connections.
func listening(addr string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
