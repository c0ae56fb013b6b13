package retryhttp_test

import (
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var largeSize = flag.Int64("large", defaultLargeSize(), "bytes in the large upload and download")

// defaultLargeSize is a tenth of a GiB. The race detector makes each byte slow,
// so it gets less, though still twice the heap that is allowed.
func defaultLargeSize() int64 {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 16 << 20
	}
	return 1 << 30 / 10
}

// largeFile returns the path and checksum of a sparse file with its offset
// written in each MiB.
func largeFile(t *testing.T) (path string, sum uint32) {
	f := tempFile(t, "")
	for at := int64(0); at < *largeSize; at += 1 << 20 {
		_, err := f.WriteAt(fmt.Append(nil, at), at)
		require.NoError(t, err)
	}
	require.NoError(t, f.Truncate(*largeSize))
	return f.Name(), checksum(f)
}

func checksum(r io.Reader) uint32 {
	h := crc32.NewIEEE()
	if n, err := io.Copy(h, r); err != nil || n != *largeSize {
		return 0
	}
	return h.Sum32()
}

// A heapGauge samples the live heap of the whole process, server included, as
// a body passes through it.
type heapGauge struct {
	io.Reader
	read    int64
	samples *list[uint64]
}

func (g *heapGauge) Read(p []byte) (int, error) {
	n, err := g.Reader.Read(p)
	if g.read += int64(n); g.read >= *largeSize/8 {
		g.read = 0
		runtime.GC()
		runtime.GC() // the second empties the pools
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		g.samples.add(stats.HeapAlloc)
	}
	return n, err
}

func requireSmallHeap(t *testing.T, samples []uint64) {
	require.NotEmpty(t, samples)
	peak := slices.Max(samples)
	t.Logf("peak live heap: %.1f MiB", float64(peak)/(1<<20))
	require.Less(t, peak, uint64(8<<20))
}

func TestALargeUploadIsRepeatedInLittleMemory(t *testing.T) {
	path, sum := largeFile(t)
	eachProtocol(t, func(t *testing.T, p protocol) {
		var sums list[uint32]
		var heap list[uint64]
		s := p.serve(t, func(w http.ResponseWriter, r *http.Request, n int) {
			sums.add(checksum(&heapGauge{Reader: r.Body, samples: &heap}))
			statuses(503, 200)(w, r, n)
		})
		f, err := os.Open(path)
		require.NoError(t, err)
		send(s.transport, request(t, "PUT", s.URL, f)).requireIs(t, 200, "reply 2")
		require.Equal(t, []uint32{sum, sum}, sums.all())
		requireSmallHeap(t, heap.all())
	})
}

func TestALargeDownloadCutFiftyTimesArrivesInLittleMemory(t *testing.T) {
	path, sum := largeFile(t)
	require.NoError(t, os.Chtimes(path, longAgo, longAgo))
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, cutEvery(*largeSize/51+1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Etag", `"large"`)
			http.ServeFile(w, r, path)
		})))
		resp, err := s.transport.RoundTrip(request(t, "GET", s.URL, nil))
		require.NoError(t, err)
		defer resp.Body.Close()
		var heap list[uint64]
		require.Equal(t, sum, checksum(&heapGauge{Reader: resp.Body, samples: &heap}))
		require.Equal(t, 51, s.received())
		requireSmallHeap(t, heap.all())
	})
}
