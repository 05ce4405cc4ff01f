package backup

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/navarch-io/navarch/pkg/internal/etcd"
	"github.com/navarch-io/navarch/pkg/internal/hosting"
	"github.com/navarch-io/navarch/pkg/internal/pki"
)

var _ = Describe("A backup", func() {
	var (
		keys hosting.Keys
		path string
	)
	BeforeEach(func() {
		ca, err := pki.NewAuthority("test")
		Expect(err).NotTo(HaveOccurred())
		keys = hosting.Keys{
			"ca.crt": ca.Cert, "ca.key": ca.Key, "etcd-ca.crt": ca.Cert, "etcd-ca.key": ca.Key, "sa.key": ca.Key,
			"encryption.keys": []byte(base64.StdEncoding.EncodeToString(make([]byte, 32))),
		}
		path = filepath.Join(GinkgoT().TempDir(), "hub.zip")
	})
	sum := sha256.Sum256([]byte("data"))
	whole := "data" + string(sum[:])
	sending := func(text string, failure error) func(io.Writer) (etcd.Snapshot, error) {
		return func(to io.Writer) (etcd.Snapshot, error) {
			_, err := io.WriteString(to, text)
			return etcd.Snapshot{Revision: 7}, errors.Join(err, failure)
		}
	}

	It("gives back its keys and its snapshot's revision", func() {
		Expect(save(path, keys, sending(whole, nil))).Error().NotTo(HaveOccurred())
		backup, err := open(path)
		Expect(err).NotTo(HaveOccurred())
		defer backup.Close()
		Expect(backup.keys).To(Equal(keys))
		Expect(backup.Snapshot.Revision).To(BeEquivalentTo(7))
	})

	It("leaves no file unless the whole snapshot came", func() {
		Expect(save(path, keys, sending(whole[:20], nil))).Error().To(MatchError(ContainSubstring("cut short")))
		Expect(save(path, keys, sending(whole, io.ErrClosedPipe))).Error().To(MatchError(io.ErrClosedPipe))
		Expect(os.ReadDir(filepath.Dir(path))).To(BeEmpty())
	})

	It("is refused if it lacks a key, or is something else", func() {
		delete(keys, "sa.key")
		Expect(save(path, keys, nil)).Error().NotTo(HaveOccurred())
		Expect(open(path)).Error().To(MatchError(ContainSubstring("sa.key")))
		Expect(os.WriteFile(path, []byte(whole), 0o600)).To(Succeed())
		Expect(open(path)).Error().To(MatchError(ContainSubstring("give a file that `navarch backup` wrote")))
	})
})
