package e2e

import (
	"archive/zip"
	"context"
	"os"
	"path/filepath"

	"filippo.io/age"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

// member1 plays the host of a hub with an external etcd, whose backups hold only the keys. test/chart has those with a snapshot.
var _ = Describe("A backup", func() {
	const passphrase = "correct horse battery"
	var ns, path string
	var keys *corev1.Secret
	BeforeEach(func(ctx SpecContext) {
		ns, path = fleet.Namespace(ctx), filepath.Join(GinkgoT().TempDir(), "hub.zip.age")
		_, keys = playHost(ctx, ns)
		for _, name := range []string{"navarch-manager", "navarch-apiserver", "navarch-controller-manager"} {
			m1.Make(ctx, newDeployment(ns, name, 0))
		}
	})
	navarch := func(ctx context.Context, passphrase string, args ...string) *Command {
		command := fleet.Navarch(ctx, append(args, "--context", m1.Name, "-n", ns)...)
		command.Cmd.Env = append(command.Cmd.Env, "NAVARCH_BACKUP_PASSPHRASE="+passphrase)
		return command
	}
	expectRestores := func(ctx context.Context, passphrase string, flags ...string) {
		GinkgoHelper()
		Expect(m1.Delete(ctx, keys)).To(Succeed())
		navarch(ctx, passphrase, append([]string{"restore", path, "--yes"}, flags...)...).OK()
		Expect(Get[corev1.Secret](ctx, Default, m1, ns, keys.Name).Data).To(Equal(keys.Data))
	}

	It("is never written in plain text unless that is asked for", func(ctx SpecContext) {
		Expect(navarch(ctx, "", "backup", path).Fails()).To(And(ContainSubstring("NAVARCH_BACKUP_PASSPHRASE"), ContainSubstring("--recipient")))
		Expect(navarch(ctx, "short", "backup", path).Fails()).To(ContainSubstring("at least 12 characters"))
		Expect(navarch(ctx, "", "backup", path, "--recipient=").Fails()).To(ContainSubstring("--recipient is not valid"))
		Expect(os.ReadDir(filepath.Dir(path))).To(BeEmpty())

		Expect(navarch(ctx, "", "backup", path, "--unencrypted").OK()).To(ContainSubstring("not encrypted"))
		expectRestores(ctx, "")
	})

	It("opens only with its passphrase", func(ctx SpecContext) {
		navarch(ctx, passphrase+"\n", "backup", path).OK()
		Expect(zip.OpenReader(path)).Error().To(MatchError(zip.ErrFormat))
		Expect(navarch(ctx, "", "restore", path, "--yes").Fails()).To(ContainSubstring("the backup is encrypted"))
		Expect(navarch(ctx, "another passphrase", "restore", path, "--yes").Fails()).To(ContainSubstring("does not open"))
		expectRestores(ctx, passphrase)
	})

	It("opens with the private key of any of its recipients", func(ctx SpecContext) {
		newKey := func() (public, private, file string) {
			key, err := age.GenerateX25519Identity()
			Expect(err).NotTo(HaveOccurred())
			file = filepath.Join(GinkgoT().TempDir(), "key.txt")
			Expect(os.WriteFile(file, []byte("# a comment\r\n"+key.String()+"\r\n"), 0o600)).To(Succeed())
			return key.Recipient().String(), key.String(), file
		}
		first, private, _ := newKey()
		second, _, own := newKey()
		_, _, other := newKey()
		Expect(navarch(ctx, "", "backup", path, "--recipient", private).Fails()).To(And(ContainSubstring("give the public key"), Not(ContainSubstring(private))))
		navarch(ctx, "", "backup", path, "--recipient", first, "--recipient", second).OK()
		Expect(navarch(ctx, "", "restore", path, "--yes", "--identity", other).Fails()).To(ContainSubstring("does not open"))
		expectRestores(ctx, "", "--identity", own)
	})
})
