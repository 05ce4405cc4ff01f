package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// writes counts requests that store something, by resource. Leases, which are heartbeats, are left out.
type writes map[string]float64

func (c *cluster) writes(ctx context.Context) (writes, error) {
	page, err := c.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	counted := writes{}
	return counted, eachSample(page, "apiserver_request_total", func(labels map[string]string, value float64) {
		resource := labels["resource"]
		if slices.Contains([]string{"POST", "PUT", "PATCH", "APPLY", "DELETE"}, labels["verb"]) && resource != "leases" && !strings.HasSuffix(resource, "reviews") {
			counted[strings.TrimSuffix(resource+"/"+labels["subresource"], "/")] += value
		}
	})
}

func (w writes) since(before writes) writes {
	more := writes{}
	for resource, count := range w {
		if count > before[resource] {
			more[resource] = count - before[resource]
		}
	}
	return more
}

func (w writes) total() (sum float64) {
	for _, count := range w {
		sum += count
	}
	return sum
}

// per lists the writes, divided by a number of objects.
func (w writes) per(objects int) string {
	var parts []string
	for _, resource := range slices.Sorted(maps.Keys(w)) {
		parts = append(parts, fmt.Sprintf("%s %.2f", resource, w[resource]/float64(objects)))
	}
	return fmt.Sprintf("%.2f [%s]", w.total()/float64(objects), strings.Join(parts, ", "))
}

// eachSample parses only one counter's or gauge's lines: an API server's whole page would take longer than some of what is timed.
func eachSample(page []byte, name string, visit func(labels map[string]string, value float64)) error {
	var lines []byte
	for line := range bytes.Lines(page) {
		if bytes.HasPrefix(line, []byte(name)) {
			lines = append(lines, line...)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(lines))
	if err == nil && families[name] == nil {
		err = fmt.Errorf("there is no metric %s", name)
	}
	for _, sample := range families[name].GetMetric() {
		labels := map[string]string{}
		for _, label := range sample.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		visit(labels, sample.GetUntyped().GetValue())
	}
	return err
}

// usage is what the manager has used, and holds.
type usage struct{ cpuSeconds, residentMiB, peakMiB float64 }

func (u usage) memory() string {
	return fmt.Sprintf("%.0f MiB, and at most %.0f", u.residentMiB, u.peakMiB)
}

func (f *fleet) usage(ctx context.Context) (u usage, err error) {
	page, err := fetch(ctx, f.metrics, "/metrics")
	if err != nil {
		return u, err
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", f.manager.Process.Pid))
	if err != nil {
		return u, err
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &u.peakMiB)
	u.peakMiB /= 1024
	return u, errors.Join(err,
		eachSample(page, "process_cpu_seconds_total", func(_ map[string]string, seconds float64) { u.cpuSeconds = seconds }),
		eachSample(page, "process_resident_memory_bytes", func(_ map[string]string, size float64) { u.residentMiB = size / (1 << 20) }))
}

const settleAfter = 3 * time.Second

// settle waits until the hub has taken no write for settleAfter, and returns its count.
func (f *fleet) settle(ctx context.Context) (writes, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for last := -1.0; ; {
		now, err := f.hub.writes(ctx)
		if err != nil || now.total() == last {
			return now, err
		}
		last = now.total()
		if err := pass(ctx, settleAfter); err != nil {
			return nil, fmt.Errorf("waiting for the hub's writes to stop: %w", err)
		}
	}
}

// cost is the cost of a phase. Only took ends with the phase. The rest is counted until the hub is quiet, so that deferred work is included.
type cost struct {
	took, quiet time.Duration
	cpuSeconds  float64
	writes      writes
}

func (f *fleet) measure(ctx context.Context, name string, phase func() error) (c cost, err error) {
	writesBefore, err := f.settle(ctx)
	if err != nil {
		return c, err
	}
	before, err := f.usage(ctx)
	if err != nil {
		return c, err
	}
	profiled := f.profile(ctx, name)
	start := time.Now()
	if err := phase(); err != nil {
		return c, fmt.Errorf("%s: %w", name, err)
	}
	c.took = time.Since(start)
	writesAfter, settleErr := f.settle(ctx)
	c.quiet = time.Since(start) - settleAfter
	after, usageErr := f.usage(ctx)
	c.cpuSeconds, c.writes = after.cpuSeconds-before.cpuSeconds, writesAfter.since(writesBefore)
	return c, errors.Join(settleErr, usageErr, profiled())
}

// profile starts CPU profiles of the next 20 s, if they were asked for. The result waits for them, and adds one of the manager's heap.
func (f *fleet) profile(ctx context.Context, name string) (finish func() error) {
	if f.profiles == "" {
		return func() error { return nil }
	}
	save := func(suffix string) func([]byte, error) error {
		return func(profile []byte, err error) error {
			if err = errors.Join(err, os.MkdirAll(f.profiles, 0o755)); err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(f.profiles, name+"-"+suffix+".pprof"), profile, 0o644)
		}
	}
	saved := make(chan error, 2)
	go func() { saved <- save("manager")(fetch(ctx, f.pprof, "/debug/pprof/profile?seconds=20")) }()
	go func() {
		saved <- save("hub")(f.hub.RESTClient().Get().AbsPath("/debug/pprof/profile").Param("seconds", "20").DoRaw(ctx))
	}()
	return func() error {
		return errors.Join(<-saved, <-saved, save("heap")(fetch(ctx, f.pprof, "/debug/pprof/heap")))
	}
}

func fetch(ctx context.Context, address, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

func quantile(samples []time.Duration, share float64) time.Duration {
	return slices.Sorted(slices.Values(samples))[int(share*float64(len(samples)-1))].Round(time.Millisecond)
}

func (f *fleet) memberWrites(ctx context.Context) (writes, error) {
	sum := writes{}
	for _, member := range f.members {
		counted, err := member.writes(ctx)
		if err != nil {
			return nil, err
		}
		for resource, count := range counted {
			sum[resource] += count
		}
	}
	return sum, nil
}
