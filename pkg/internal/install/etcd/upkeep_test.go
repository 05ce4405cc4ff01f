package etcd

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/navarch-io/navarch/pkg/internal/install/pki"
	"github.com/navarch-io/navarch/pkg/internal/install/sandbox/binaries"
)

const quota = 4 << 20

func freeURL(ctx context.Context, scheme string) string {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	return scheme + "://" + listener.Addr().String()
}

func startMember(ctx context.Context) Member {
	finder, err := binaries.NewFinder(binaries.KubernetesVersion, func(step string) { By(step) })
	Expect(err).NotTo(HaveOccurred())
	program, err := finder.Find(ctx, "etcd")
	Expect(err).NotTo(HaveOccurred())
	m := Member{URL: freeURL(ctx, "https"), Certificates: GinkgoT().TempDir()}
	in := func(name string) string { return filepath.Join(m.Certificates, name) }
	authority, err := pki.NewAuthority("test")
	Expect(err).NotTo(HaveOccurred())
	pair, err := authority.Issue(pki.Request{User: "etcd", Hosts: []string{"127.0.0.1"}, Lifetime: time.Hour})
	Expect(err).NotTo(HaveOccurred())
	for name, content := range map[string][]byte{"ca.crt": authority.Cert, "tls.crt": pair.Cert, "tls.key": pair.Key} {
		Expect(os.WriteFile(in(name), content, 0o600)).To(Succeed())
	}
	session, err := gexec.Start(exec.CommandContext(context.WithoutCancel(ctx), program, "--data-dir="+in("data"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+m.URL, "--advertise-client-urls="+m.URL, "--listen-peer-urls="+freeURL(ctx, "http"), fmt.Sprint("--quota-backend-bytes=", quota),
		"--client-cert-auth", "--trusted-ca-file="+in("ca.crt"), "--cert-file="+in("tls.crt"), "--key-file="+in("tls.key")), GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait(time.Minute) })
	Eventually(ctx, m.CatchUp).WithTimeout(time.Minute).Should(Succeed())
	return m
}

var _ = Describe("Upkeep", func() {
	var (
		member    Member
		snapshots SnapshotDir
		upkeep    *Upkeep
	)
	BeforeEach(func(ctx SpecContext) {
		member, snapshots = startMember(ctx), SnapshotDir(GinkgoT().TempDir())
		upkeep = NewUpkeep(member, snapshots, Schedule{SnapshotEvery: time.Hour, DefragmentEvery: 100_000 * time.Hour, Keep: 2, Members: 1}, prometheus.NewRegistry())
	})
	put := func(ctx context.Context) error {
		return member.call(ctx, "kv/put", object{"key": []byte("a"), "value": make([]byte, 32<<10)}, into(&object{}))
	}
	compact := func(ctx context.Context) {
		s, err := member.status(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(member.call(ctx, "kv/compaction", object{"revision": s.Header.Revision, "physical": true}, into(&object{}))).To(Succeed())
	}

	It("takes whole snapshots when they are due, and keeps the newest", func(ctx SpecContext) {
		began := time.Now().UTC().Truncate(time.Second)
		Expect(os.Mkdir(snapshots.path("lost+found"), 0o700)).To(Succeed())
		for _, minutes := range []time.Duration{0, 59, 60, 100, 125} {
			Expect(upkeep.Round(ctx, began.Add(minutes*time.Minute))).To(Succeed())
		}
		held, err := snapshots.List()
		Expect(err).NotTo(HaveOccurred())
		Expect(held).To(HaveExactElements(HaveField("Taken", began.Add(time.Hour)), HaveField("Taken", began.Add(125*time.Minute))))

		whole, err := os.ReadFile(snapshots.path(held[1].Name()))
		Expect(err).NotTo(HaveOccurred())
		Expect(Stage(bytes.NewReader(whole[:len(whole)-1]), snapshots, GinkgoT().TempDir())).To(MatchError(ContainSubstring("cut short")))
		Expect(snapshots.path(Incoming)).NotTo(BeAnExistingFile())
		Expect(Stage(bytes.NewReader(whole), snapshots, GinkgoT().TempDir())).To(Succeed())
		Expect(snapshots.List()).To(Equal(held))
	})

	It("gives up its oldest snapshots when the volume is full, but never the last", func(ctx SpecContext) {
		began := time.Now().UTC().Truncate(time.Second)
		Expect(upkeep.Round(ctx, began)).To(Succeed())
		Expect(upkeep.Round(ctx, began.Add(time.Hour))).To(Succeed())
		for range 2 {
			Expect(os.Symlink("/dev/full", snapshots.path("partial"))).To(Succeed())
			Expect(upkeep.Round(ctx, began.Add(2*time.Hour))).To(MatchError(ContainSubstring("no space left")))
		}
		Expect(snapshots.List()).To(HaveExactElements(HaveField("Taken", began.Add(time.Hour))))
	})

	It("defragments at its turn, and not before", func(ctx SpecContext) {
		for range 40 {
			Expect(put(ctx)).To(Succeed())
		}
		compact(ctx)
		Expect(upkeep.Round(ctx, time.Now())).To(Succeed())
		Expect(member.status(ctx)).To(HaveField("Size", BeNumerically(">", 1<<20)))
		Expect(upkeep.Round(ctx, time.Now().Add(upkeep.schedule.DefragmentEvery))).To(Succeed())
		Expect(member.status(ctx)).To(HaveField("Size", BeNumerically("<", 1<<19)))
	})

	It("makes a full member writable again once compaction has freed room", func(ctx SpecContext) {
		// The first alarms are for free pages, which a round wins back.
		Eventually(ctx, func() error {
			Eventually(ctx, put).WithTimeout(time.Minute).Should(MatchError(ContainSubstring("space exceeded")))
			return upkeep.Round(ctx, time.Now())
		}).WithTimeout(time.Minute).Should(MatchError(ContainSubstring("raise etcd.quotaGiB")))
		compact(ctx)
		later := time.Now()
		Eventually(ctx, func() error {
			later = later.Add(retryFull)
			return upkeep.Round(ctx, later)
		}).WithTimeout(time.Minute).Should(Succeed())
		Expect(put(ctx)).To(Succeed())
	})
})

var _ = It("gives each member one turn a period, never two members at once", func() {
	turns := map[int][]int{}
	for index := range 3 {
		schedule := Schedule{DefragmentEvery: 24 * time.Hour, Index: index, Members: 3}
		for hour := 100; hour < 124; hour++ {
			if at := time.Unix(int64(hour)*3600, 0); schedule.period(at) != schedule.period(at.Add(-time.Hour)) {
				turns[index] = append(turns[index], hour%24)
			}
		}
	}
	Expect(turns).To(Equal(map[int][]int{0: {0}, 1: {8}, 2: {16}}))
})

var _ = It("raises the revision past the hub's, also when one snapshot is restored twice", func() {
	now, snapshot := time.Now(), Snapshot{Revision: 500}
	const busyHour = 3600 * 5000
	reached := snapshot.Revision + snapshot.Bump(now) + busyHour
	Expect(snapshot.Revision + snapshot.Bump(now.Add(time.Hour))).To(BeNumerically(">", reached))
	Expect(Snapshot{Revision: reached}.Bump(now)).To(BeNumerically(">", 0), "with a clock that is behind")
})

var _ = It("swaps restored data in, keeping the old also if a swap was interrupted or is repeated", func() {
	volume, snapshots := GinkgoT().TempDir(), SnapshotDir(GinkgoT().TempDir())
	fill := func(folder, content string) {
		Expect(os.MkdirAll(filepath.Join(volume, folder, content), 0o700)).To(Succeed())
	}
	fill(live, "old")
	Expect(Swap(snapshots, volume, time.Now())).To(MatchError(os.ErrNotExist))
	fill(Restored, "first")
	Expect(Swap(snapshots, volume, time.Now())).To(Succeed())
	Expect(filepath.Join(volume, live, "first")).To(BeADirectory())

	Expect(os.RemoveAll(filepath.Join(volume, live))).To(Succeed())
	fill(Restored, "second")
	Expect(Swap(snapshots, volume, time.Now())).To(Succeed())
	Expect(filepath.Join(volume, live, "second")).To(BeADirectory())
	fill(Restored, "third")
	Expect(Swap(snapshots, volume, time.Now())).To(Succeed())
	Expect(filepath.Join(volume, previous, "old")).To(BeADirectory())

	fill(Restored, "days later")
	Expect(Swap(snapshots, volume, time.Now().AddDate(0, 0, 2))).To(Succeed())
	Expect(filepath.Join(volume, previous, "third")).To(BeADirectory())
})
